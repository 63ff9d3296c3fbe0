//! The console's pages, which are part of the binary.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use axum::extract::{Extension, Path, State};
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, ETAG, IF_NONE_MATCH};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{Html, IntoResponse, Response};
use include_dir::{Dir, include_dir};

use crate::failure::Failure;
use crate::remote::Remote;
use crate::site::Site;

static ASSETS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/assets");

pub(crate) async fn index(
    State(site): State<Arc<Site>>,
    Extension(remote): Extension<Remote>,
    headers: HeaderMap,
) -> Result<Response, Failure> {
    if site.is_closed() && remote.certified.is_none() {
        let page = Html(include_str!("../assets/closed.html"));
        return Ok((StatusCode::FORBIDDEN, page).into_response());
    }
    file(Path("index.html".into()), headers).await
}

pub(crate) async fn file(
    Path(path): Path<String>,
    headers: HeaderMap,
) -> Result<Response, Failure> {
    let found = ASSETS.get_file(&path).zip(content_type(&path));
    let (file, content_type) = found.ok_or_else(|| Failure::not_found("There is no such file."))?;
    let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(file.contents());
    let tag = format!("\"{hash:x}\"");
    let caching = [(ETAG, tag.as_str()), (CACHE_CONTROL, "no-cache")];
    Ok(if headers.get(IF_NONE_MATCH).is_some_and(|known| *known == tag) {
        (StatusCode::NOT_MODIFIED, caching).into_response()
    } else {
        (caching, [(CONTENT_TYPE, content_type)], file.contents()).into_response()
    })
}

fn content_type(path: &str) -> Option<&'static str> {
    match path.rsplit_once('.')?.1 {
        "html" => Some("text/html; charset=utf-8"),
        "css" => Some("text/css; charset=utf-8"),
        "js" => Some("text/javascript; charset=utf-8"),
        "svg" => Some("image/svg+xml"),
        _ => None,
    }
}
