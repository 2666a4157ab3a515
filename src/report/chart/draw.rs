//! Renders a chart as inline SVG, with its title, legend and caption in HTML.

use maud::{Html, html};
use plotters::coord::Shift;
use plotters::coord::ranged1d::Ranged;
use plotters::prelude::*;

use super::axis::AxisScale;
use super::{Chart, Series, SeriesStyle};

type Plot<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<AxisScale, AxisScale>>;
type DrawResult = Result<(), DrawingAreaErrorKind<std::io::Error>>;

/// Distinguishable with the common types of colour blindness.
const PALETTE: [RGBColor; 8] = [
    RGBColor(37, 99, 200),
    RGBColor(230, 126, 34),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
    RGBColor(90, 60, 150),
    RGBColor(190, 170, 20),
    RGBColor(40, 40, 40),
];
const MUTED: RGBColor = RGBColor(90, 101, 117);
const GUIDE: RGBColor = RGBColor(150, 158, 170);
const GRID: RGBColor = RGBColor(233, 236, 241);
const FONT: (&str, u32) = ("sans-serif", 30);

impl Chart {
    pub fn to_figure(&self) -> Html {
        // Plotters rounds coordinates to integers, so the SVG is drawn at twice its display size.
        let size = if self.wide { (2200, 660) } else { (1060, 620) };
        let mut svg = String::new();
        self.draw_chart(&SVGBackend::with_string(&mut svg, size).into_drawing_area())
            .expect("drawing into a string cannot fail");
        let legend = self.series.iter().enumerate().filter(|&(index, series)| {
            !series.name.is_empty() && self.series[..index].iter().all(|s| s.name != series.name)
        });
        html! {
            figure.card.wide[self.wide] {
                h3 { (self.title) }
                div.legend {
                    @for (_, series) in legend {
                        @let RGBColor(red, green, blue) = self.select_colour(series);
                        span {
                            i style=(format!("background:rgb({red} {green} {blue})")) {}
                            (series.name)
                        }
                    }
                }
                // Plotters has escaped the labels.
                div role="img" aria-label=(self.title) { (Html::from_already_escaped(svg)) }
                @if let Some(caption) = &self.caption { figcaption { (caption) } }
            }
        }
    }

    fn draw_chart(&self, area: &DrawingArea<SVGBackend, Shift>) -> DrawResult {
        let (x, y) = self.build_scales();
        let (x_range, y_range) = (x.range(), y.range());
        let mut plot = ChartBuilder::on(area)
            .margin(20)
            .margin_right(50)
            .x_label_area_size(if self.x.title.is_empty() { 40 } else { 80 })
            .y_label_area_size(125)
            .build_cartesian_2d(x, y)?;
        plot.configure_mesh()
            .disable_x_mesh()
            .bold_line_style(GRID.stroke_width(2))
            .axis_style(TRANSPARENT)
            .label_style(FONT.into_font().color(&MUTED))
            .x_desc(&self.x.title)
            .y_desc(&self.y.title)
            .draw()?;
        let baseline = 0f64.clamp(y_range.start, y_range.end);
        let zero = [(x_range.start, baseline), (x_range.end, baseline)];
        plot.draw_series(LineSeries::new(zero, GUIDE.stroke_width(2)))?;
        for index in 0..self.series.len() {
            self.draw_series(&mut plot, index, baseline)?;
        }
        for (x, label) in &self.markers {
            let line = [(*x, y_range.start), (*x, y_range.end)];
            plot.draw_series(DashedLineSeries::new(line, 10, 8, MUTED.stroke_width(2)))?;
            let text = Text::new(label.clone(), (10, 0), FONT.into_font().color(&MUTED));
            plot.plotting_area().draw(&(EmptyElement::at(line[1]) + text))?;
        }
        area.present()
    }

    fn build_scales(&self) -> (AxisScale, AxisScale) {
        let points = || self.series.iter().flat_map(|series| &series.points);
        let bars = self.series.iter().filter(|series| series.style == SeriesStyle::Bars);
        let half_width = self.slot_width() / 2.0;
        let bar_edges =
            bars.flat_map(|bars| &bars.points).flat_map(|p| [p.x - half_width, p.x + half_width]);
        let xs = points().map(|point| point.x).chain(bar_edges);
        let ys = points().flat_map(|point| point.interval.into_iter().flatten().chain([point.y]));
        let markers = self.markers.iter().map(|marker| marker.0);
        (
            self.x.build_scale(xs.chain(markers), if self.wide { 14 } else { 7 }),
            self.y.build_scale(ys, 7),
        )
    }

    fn draw_series(&self, plot: &mut Plot, index: usize, baseline: f64) -> DrawResult {
        let series = &self.series[index];
        let colour = self.select_colour(series);
        let (shift, bar_width) = self.compute_bar_layout(index);
        let points = || series.points.iter().map(|point| (point.x + shift, point.y));
        let intervals = series.points.iter().filter_map(|p| Some((p.x + shift, p.interval?)));
        let whiskers = |colour: RGBColor| {
            intervals.clone().map(move |(x, [low, high])| {
                PathElement::new([(x, low), (x, high)], colour.stroke_width(4))
            })
        };
        match series.style {
            SeriesStyle::Line => {
                let lows = intervals.clone().map(|(x, bounds)| (x, bounds[0]));
                let band = lows.chain(intervals.clone().rev().map(|(x, bounds)| (x, bounds[1])));
                plot.draw_series([Polygon::new(band.collect::<Vec<_>>(), colour.mix(0.15))])?;
                plot.draw_series(LineSeries::new(points(), colour.stroke_width(4)))?;
            }
            SeriesStyle::Guide => {
                plot.draw_series(DashedLineSeries::new(points(), 10, 8, colour.stroke_width(3)))?;
            }
            SeriesStyle::Bars => {
                let half_width = bar_width * 0.47;
                let bar = |(x, y)| [(x - half_width, baseline), (x + half_width, y)];
                plot.draw_series(points().map(|top| Rectangle::new(bar(top), colour.filled())))?;
                plot.draw_series(whiskers(RGBColor(27, 35, 48)))?;
            }
            SeriesStyle::Dots => {
                plot.draw_series(whiskers(colour))?;
                plot.draw_series(points().map(|point| Circle::new(point, 8, colour.filled())))?;
            }
        }
        Ok(())
    }

    /// Returns the horizontal offset of the series at `index`, and the width of its bars.
    fn compute_bar_layout(&self, index: usize) -> (f64, f64) {
        let count_bar_series = |series: &[Series]| {
            series.iter().filter(|s| s.style == SeriesStyle::Bars).count() as f64
        };
        if self.series[index].style != SeriesStyle::Bars {
            return (0.0, 0.0);
        }
        let width = 0.8 * self.slot_width() / count_bar_series(&self.series);
        (
            (count_bar_series(&self.series[..index])
                - (count_bar_series(&self.series) - 1.0) / 2.0)
                * width,
            width,
        )
    }

    /// Returns the minimum distance between adjacent bars of one series.
    fn slot_width(&self) -> f64 {
        let bars = self.series.iter().filter(|series| series.style == SeriesStyle::Bars);
        let gaps = bars.flat_map(|bars| bars.points.windows(2)).map(|p| (p[1].x - p[0].x).abs());
        gaps.reduce(f64::min).unwrap_or(1.0)
    }

    fn select_colour(&self, series: &Series) -> RGBColor {
        let mut names = Vec::new();
        for other in self.series.iter().filter(|other| other.style != SeriesStyle::Guide) {
            if !names.contains(&&other.name) {
                names.push(&other.name);
            }
        }
        let index = names.iter().position(|&name| *name == series.name);
        index
            .filter(|_| series.style != SeriesStyle::Guide)
            .map_or(GUIDE, |i| PALETTE[i % PALETTE.len()])
    }
}
