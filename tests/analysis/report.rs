use regulars::report::format::{format_number, format_percent, format_signed};
use regulars::report::{Axis, Chart, Document, ReportTable};

#[test]
fn formats_numbers_with_grouping_and_without_negative_zero() {
    let cases = [
        (format_number(999.996, 2), "1,000.00"),
        (format_number(-1234567.0, 0), "-1,234,567"),
        (format_number(123456.0, 0), "123,456"),
        (format_signed(-0.004, 2), "0.00"),
        (format_signed(12.0, 1), "+12.0"),
        (format_percent(0.253), "25.3%"),
        (format_percent(f64::NAN), "–"),
        (format_number(None, 1), "–"),
    ];
    for (actual, expected) in cases {
        assert_eq!(actual, expected);
    }
}

#[test]
fn escapes_text_in_all_document_elements() {
    let text = "\"></svg><img src=x>\u{1b}";
    let mut table = ReportTable::new(text, [text]).with_note(text);
    table.add_row([text]);
    let chart = Chart::new(text, Axis::new_categorical(text, [text]), Axis::new_numeric(text));
    let mut document = Document::new(text, text);
    document
        .add_heading(text)
        .add_paragraph(text)
        .add_warning(text)
        .add_key_figure(text, text, text)
        .add_table(table);
    document
        .add_chart(chart.with_bars(text, [(0.0, 1.0)]).with_marker(0.0, text).with_caption(text));
    let page = document.to_html();
    assert!(page.contains("&lt;img") && !page.contains("<img"));
    assert_eq!(page.matches("</svg>").count(), 1);
    assert!(!document.to_text().contains('\u{1b}'));
}

#[test]
fn charts_render_extreme_and_non_finite_values() {
    let extremes = [0.0, -3.0, 1e-300, 1e18, f64::NAN, f64::INFINITY];
    let pairs = extremes.iter().flat_map(|&a| extremes.map(|b| vec![(a, b), (b, a), (a, a)]));
    for points in pairs.chain([Vec::new(), vec![(5.0, 5.0)]]) {
        let with_intervals = points.iter().map(|&(x, y)| (x, y, [x, y]));
        let chart = Chart::new("", Axis::new_numeric("").without_zero(), Axis::new_percent(""))
            .with_line("", with_intervals.clone())
            .with_guide("", points.clone())
            .with_bars("", with_intervals.clone())
            .with_dots("", with_intervals);
        let page = Document::new("", "").add_chart(chart).to_html();
        assert!(page.contains("</svg>") && !page.contains("NaN"), "{points:?}");
    }
}
