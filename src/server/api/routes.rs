//! The API's routes and query parameters.

use axum::extract::rejection::PathRejection;
use axum::extract::{FromRequestParts, Path, Query, State};
use axum::http::header;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use regulars_core::engine::Score;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::error::ApiError;
use super::group::Api;
use super::overview::OverviewQuery;
use crate::report::{ScoreFormat, ScoreWriter};

type ApiResult = Result<Response, ApiError>;

const DEFAULT_LIMIT: usize = 100;

pub fn build_router(app_id: &str) -> Router<Api> {
    Router::new()
        .route("/api/v1/customers/{id}", get(get_customer))
        .route("/api/v1/at-risk", get(get_at_risk))
        .route("/api/v1/at-risk.csv", get(get_at_risk_csv))
        .route("/api/v1/alerts", get(get_alerts))
        .route("/api/v1/model", get(get_model))
        .route("/api/v1/summary", get(get_summary))
        // The path includes `app_id`, so another application at a stale owner address returns 404.
        .route(&format!("/internal/v1/{app_id}/customer"), get(get_local_customer))
        .route(&format!("/internal/v1/{app_id}/share"), get(get_local_overview))
}

/// Extracts the query string, and rejects an invalid one with an [`ApiError`].
pub struct QueryParameters<T>(pub T);

impl<T: DeserializeOwned> FromRequestParts<Api> for QueryParameters<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &Api) -> Result<Self, ApiError> {
        let Query(parameters) = Query::try_from_uri(&parts.uri).map_err(ApiError::bad_request)?;
        Ok(QueryParameters(parameters))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LimitQuery {
    limit: Option<usize>,
}

#[derive(Deserialize)]
pub struct CustomerIdQuery {
    pub id: String,
}

async fn get_customer(
    State(api): State<Api>,
    id: Result<Path<String>, PathRejection>,
) -> ApiResult {
    to_json_response(api.get_customer_profile(&id.map_err(ApiError::bad_request)?).await?)
}

async fn get_at_risk(
    State(api): State<Api>,
    QueryParameters(limit): QueryParameters<LimitQuery>,
) -> ApiResult {
    to_json_response(query_at_risk_scores(&api, limit).await?)
}

async fn get_at_risk_csv(
    State(api): State<Api>,
    QueryParameters(limit): QueryParameters<LimitQuery>,
) -> ApiResult {
    let (scores, mut csv) = (query_at_risk_scores(&api, limit).await?, Vec::new());
    let mut writer = ScoreWriter::new(&mut csv, ScoreFormat::Csv);
    let written = scores.iter().try_for_each(|score| writer.write(score));
    written.and_then(|()| writer.finish()).expect("writing to a Vec cannot fail");
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8"),
        (header::CONTENT_DISPOSITION, r#"attachment; filename="at-risk.csv""#),
    ];
    Ok((headers, csv).into_response())
}

async fn query_at_risk_scores(
    api: &Api,
    LimitQuery { limit }: LimitQuery,
) -> Result<Vec<Score>, ApiError> {
    let query =
        OverviewQuery { at_risk_limit: limit.unwrap_or(DEFAULT_LIMIT), ..OverviewQuery::default() };
    Ok(api.get_overview(query).await?.at_risk)
}

async fn get_alerts(
    State(api): State<Api>,
    QueryParameters(LimitQuery { limit }): QueryParameters<LimitQuery>,
) -> ApiResult {
    let query =
        OverviewQuery { alert_limit: limit.unwrap_or(DEFAULT_LIMIT), ..OverviewQuery::default() };
    to_json_response(api.get_overview(query).await?.alerts)
}

async fn get_model(State(api): State<Api>) -> ApiResult {
    let query = OverviewQuery { include_model: true, ..OverviewQuery::default() };
    let model_snapshot = api.get_overview(query).await?.model_snapshot;
    to_json_response(model_snapshot.ok_or_else(|| ApiError::not_found("there is no model yet"))?)
}

async fn get_summary(State(api): State<Api>) -> ApiResult {
    to_json_response(api.get_overview(OverviewQuery::default()).await?.summary)
}

async fn get_local_customer(
    State(api): State<Api>,
    QueryParameters(CustomerIdQuery { id }): QueryParameters<CustomerIdQuery>,
) -> ApiResult {
    to_json_response(api.get_local_customer(&id).await?)
}

async fn get_local_overview(
    State(api): State<Api>,
    QueryParameters(query): QueryParameters<OverviewQuery>,
) -> ApiResult {
    to_json_response(api.get_local_overview(query).await?)
}

fn to_json_response(body: impl serde::Serialize) -> ApiResult {
    Ok(Json(body).into_response())
}
