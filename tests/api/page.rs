//! The page, as HTML and in a browser.

use regulars_core::customer::Day;
use serde_json::{Value, json};

use crate::browser::Browser;
use crate::client::{build_customer_path, expect_str};
use crate::demo::RunningDemo;
use crate::process::wait_until;

const MARKUP_ID: &str = r#"=<img src=x onerror="alert(1)"></title><b>Al & 'Bo'</b>"#;
const MARKUP_VISIT_COUNT: i32 = 12;

/// Adds a weekly, high-spend customer with no visit for 120 days, who is first in the at-risk list.
fn add_customer_with_markup_id(demo: &RunningDemo) {
    let today: Day = expect_str(&demo.client.get_json("/api/v1/summary")["clock"]).parse().unwrap();
    let visit_days = (0..MARKUP_VISIT_COUNT).map(|week| today - 120 - 7 * week);
    demo.publish_records(
        visit_days.map(|day| json!({"customer_id": MARKUP_ID, "timestamp": day, "amount": 900})),
    );
    wait_until("the customer is listed", || {
        (demo.client.get_json_array("/api/v1/at-risk?limit=1")[0]["customer_id"] == MARKUP_ID)
            .then_some(())
    });
}

#[test]
fn customer_id_is_escaped_in_pages_and_csv_export() {
    let demo = RunningDemo::start_with_fast_model(|demo| demo);
    add_customer_with_markup_id(&demo);
    let query = build_customer_path(MARKUP_ID).replace("/api/v1/customers/", "/customer?id=");
    for path in ["/live", "/paused", "/at-risk", &query] {
        let page = demo.client.get(path);
        assert!(page.status == 200 && page.body.contains("&lt;b&gt;Al &amp; 'Bo'"), "{path}");
        assert!(!page.body.contains("<img") && !page.body.contains("<b>"), "{path}");
        assert!(
            page.headers["content-security-policy"].as_bytes().starts_with(b"default-src 'none'")
        );
    }
    let missing = demo.client.get("/customer?id=%3Cb%3E");
    assert!(missing.status == 404 && !missing.body.contains("<b>"));

    let export = demo.client.get("/api/v1/at-risk.csv?limit=1").body;
    let row = csv::Reader::from_reader(export.as_bytes()).into_records().next().unwrap().unwrap();
    assert_eq!(row[0], format!("'{MARKUP_ID}"));
}

#[test]
#[ignore = "needs chromium"]
fn browser_search_opens_customer_chart() {
    let demo = RunningDemo::start_with(|demo| demo);
    let mut browser = Browser::start_headless();
    browser.open_url(&demo.client.base_url);
    browser
        .wait_for_condition("frames[0].document.querySelectorAll('#alerts tbody tr').length == 10");
    browser.save_screenshot("overview");

    let latest_alert =
        demo.client.get_json_array("/api/v1/alerts?limit=1").remove(0)["data"].take();
    let id = expect_str(&latest_alert["customer_id"]);
    browser.type_into("input", id);
    // The overview refreshes automatically without clearing the search box.
    add_customer_with_markup_id(&demo);
    let (first_link, markup) =
        ("frames[0].document.querySelector('#at-risk .id')", json!(MARKUP_ID));
    browser.wait_for_condition(&format!("{first_link}.textContent == {markup}"));
    assert_eq!(
        browser.evaluate_expression("frames[0].document.querySelectorAll('img, b').length"),
        0
    );

    browser.evaluate_expression("document.querySelector('button').click()");
    browser.wait_for_condition(&format!("document.querySelector('h1').textContent == '{id}'"));
    browser
        .wait_for_condition("document.querySelector('svg').getBoundingClientRect().width > 1000");
    let dot_count_expression = "document.querySelectorAll('svg circle').length";
    let profile = demo.client.get_json(&build_customer_path(id));
    let is_drawn =
        |visit: &&Value| expect_str(&visit["day"]) >= expect_str(&profile["timeline"][0]["day"]);
    let drawn_count = profile["visits"].as_array().unwrap().iter().filter(is_drawn).count();
    browser.wait_for_condition(&format!("{dot_count_expression} == {}", drawn_count.max(1)));
    browser.save_screenshot("customer");

    browser.open_url(&demo.client.base_url);
    browser.wait_for_condition(&format!("{first_link}.click() === undefined"));
    browser.wait_for_condition(&format!("document.querySelector('h1').textContent == {markup}"));
    browser.wait_for_condition(&format!("{dot_count_expression} == {MARKUP_VISIT_COUNT}"));
    assert_eq!(browser.evaluate_expression("document.querySelectorAll('img, b').length"), 0);
    browser.save_screenshot("markup");

    let is_same_origin =
        |url: &String| url.starts_with(&demo.client.base_url) || url.starts_with("data:");
    assert!(
        browser.requested_urls.len() > 4 && browser.requested_urls.iter().all(is_same_origin),
        "{:?}",
        browser.requested_urls
    );
}
