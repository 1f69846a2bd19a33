//! HTTP: calling servers, and being called.

pub(crate) mod client;
mod fetch;
pub(crate) mod ingest;
pub(crate) mod operators;
mod redirect;
pub(crate) mod request;
mod server;
mod view;

use crate::endpoint::{Side, System};
use splume_ir::Guarantee;

pub(crate) static CLIENT: System = System {
    name: "HTTP",
    schemes: &[("http", 80, false), ("https", 443, true)],
    subject: "url",
    source: Some(Side {
        open: fetch::Fetcher::open,
        settings: &["token", "header", "timeout", "fetchInterval", "iterations"],
        weakness: |_| Some((Guarantee::None, "fetches what the server has at the time")),
    }),
    sink: Some(Side {
        open: |endpoint, notices| Ok(Box::new(client::Client::new(endpoint, notices)?)),
        settings: &["token", "header", "timeout"],
        weakness: |_| Some((Guarantee::AtLeastOnce, "posts again what the server had not answered")),
    }),
    service: Some(|endpoint| Ok(Box::new(client::Client::new(endpoint, &Default::default())?))),
};

pub(crate) static LISTENER: System = System {
    name: "the listener",
    schemes: &[("listen", 8080, false)],
    subject: "path",
    source: Some(Side {
        open: ingest::Ingest::open,
        settings: &["token", "keyFile", "insecure"],
        weakness: |_| Some((Guarantee::AtLeastOnce, "leaves it to callers to post again what it had not answered")),
    }),
    sink: Some(Side {
        open: view::View::open,
        settings: &["token", "keyFile", "insecure", "keep"],
        weakness: |_| Some((Guarantee::None, "shows tuples only to those who are watching")),
    }),
    service: None,
};
