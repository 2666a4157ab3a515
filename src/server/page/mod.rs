//! The web page for retention managers: server-rendered, with no scripts or external resources.
//!
//! The overview is in a self-refreshing iframe, so that a refresh does not clear the search box
//! above it. Links are relative, so a reverse proxy can serve the page under any path prefix.

mod components;
mod customer;
mod layout;
mod overview;

use axum::Router;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use maud::{Html, html};

use self::layout::PageLayout;
use super::api::{Api, ApiError, CustomerIdQuery, OverviewQuery, QueryParameters};

const OVERVIEW_ROW_COUNT: usize = 10;
const AT_RISK_ROW_COUNT: usize = 200;

pub(super) fn build_router() -> Router<Api> {
    Router::new()
        .route("/", get(get_home_page))
        .route("/live", get(get_live_frame))
        .route("/paused", get(get_paused_page))
        .route("/at-risk", get(get_at_risk_page))
        .route("/customer", get(get_customer_page))
}

async fn get_home_page(State(api): State<Api>) -> Response {
    build_response(
        &api,
        PageLayout::LiveContainer,
        Ok(html! { iframe src="live" title="Overview" {} }),
    )
}

async fn get_live_frame(State(api): State<Api>) -> Response {
    build_response(&api, PageLayout::LiveFrame, render_overview(&api).await)
}

async fn get_paused_page(State(api): State<Api>) -> Response {
    build_response(&api, PageLayout::Static("Overview"), render_overview(&api).await)
}

async fn render_overview(api: &Api) -> Result<Html, ApiError> {
    let query = OverviewQuery {
        at_risk_limit: OVERVIEW_ROW_COUNT,
        alert_limit: OVERVIEW_ROW_COUNT,
        include_model: false,
    };
    Ok(overview::render(&api.get_overview(query).await?))
}

async fn get_at_risk_page(State(api): State<Api>) -> Response {
    let query = OverviewQuery { at_risk_limit: AT_RISK_ROW_COUNT, ..OverviewQuery::default() };
    let overview = api.get_overview(query).await;
    let content = overview.map(|overview| overview::render_at_risk_page(&overview.at_risk));
    build_response(&api, PageLayout::Static("At risk"), content)
}

async fn get_customer_page(
    State(api): State<Api>,
    QueryParameters(CustomerIdQuery { id }): QueryParameters<CustomerIdQuery>,
) -> Response {
    let content =
        api.get_customer_profile(&id).await.map(|profile| customer::render(&id, &profile));
    build_response(&api, PageLayout::Static(&id), content)
}

fn build_response(api: &Api, layout: PageLayout<'_>, content: Result<Html, ApiError>) -> Response {
    let status = content.as_ref().err().map(|error| error.status).unwrap_or_default();
    let content = content.unwrap_or_else(|error| components::render_error(&error));
    (status, axum::response::Html(layout.render_document(api.app_id(), content).into_string()))
        .into_response()
}
