//! The API's error response.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub struct ApiError {
    #[serde(skip)]
    pub status: StatusCode,
    #[serde(rename = "error")]
    pub message: String,
}

impl ApiError {
    pub fn new(status: StatusCode, message: impl Into<String>) -> ApiError {
        ApiError { status, message: message.into() }
    }

    pub fn bad_request(message: impl ToString) -> ApiError {
        ApiError::new(StatusCode::BAD_REQUEST, message.to_string())
    }

    pub fn not_found(message: impl Into<String>) -> ApiError {
        ApiError::new(StatusCode::NOT_FOUND, message)
    }

    /// A transient failure: the client should retry.
    pub fn service_unavailable(message: impl ToString) -> ApiError {
        ApiError::new(StatusCode::SERVICE_UNAVAILABLE, message.to_string())
    }

    pub fn unreachable_partition(partition: u32) -> ApiError {
        ApiError::service_unavailable(format!(
            "partition {partition} has no reachable owner: it is being reassigned or restored, \
         or its owner has no --listen address"
        ))
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let extra_header = match self.status {
            StatusCode::SERVICE_UNAVAILABLE => Some((header::RETRY_AFTER, "2")),
            // Makes a browser prompt for the token.
            StatusCode::UNAUTHORIZED => {
                Some((header::WWW_AUTHENTICATE, r#"Basic realm="regulars""#))
            }
            _ => None,
        };
        let extra_header =
            extra_header.map(|(name, value)| [(name, HeaderValue::from_static(value))]);
        (self.status, extra_header, Json(self)).into_response()
    }
}
