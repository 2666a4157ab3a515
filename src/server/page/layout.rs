//! The HTML document and navigation bar around a page's content.

use maud::{DOCTYPE, Html, html};

const REFRESH_SECONDS: u32 = 3;
const STYLE: &str = concat!(include_str!("../../report/page.css"), include_str!("live.css"));
const ICON: &str = "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 2 2'\
    %3E%3Ccircle cx='1' cy='1' r='1' fill='%232563c8'/%3E%3C/svg%3E";

#[derive(Clone, Copy, PartialEq)]
pub enum PageLayout<'a> {
    /// The navigation bar, above an iframe that fills the window.
    LiveContainer,
    /// The self-refreshing document inside that iframe.
    LiveFrame,
    /// The navigation bar, above content that does not refresh. The field is the page title.
    Static(&'a str),
}

impl PageLayout<'_> {
    pub fn render_document(self, app_id: &str, content: Html) -> Html {
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    @if self == PageLayout::LiveFrame {
                        meta http-equiv="refresh" content=(REFRESH_SECONDS);
                        base target="_top";
                    }
                    title {
                        @if let PageLayout::Static(title) = self { (title) " · " }
                        (app_id) " · regulars"
                    }
                    link rel="icon" href=(ICON);
                    style { (Html::from_already_escaped_const(STYLE)) }
                }
                body {
                    @if self != PageLayout::LiveFrame { (self.render_navigation_bar(app_id)) }
                    @if self == PageLayout::LiveContainer { (content) } @else { main { (content) } }
                }
            }
        }
    }

    fn render_navigation_bar(self, app_id: &str) -> Html {
        html! {
            header { nav {
                a.brand href="." { "regulars" }
                span.app { (app_id) }
                a href="." { "Overview" }
                a href="at-risk" { "At risk" }
                @if self == PageLayout::LiveContainer {
                    a.live href="paused" title="Pause" { "Live" }
                }
                form action="customer" role="search" {
                    input type="search" name="id" required placeholder="Customer id"
                        aria-label="Customer id";
                    button { "Look up" }
                }
            } }
        }
    }
}
