//! Calls to a server: posting messages, and any request for its answer.

use super::redirect;
use crate::endpoint::{Endpoint, without_secrets};
use crate::link::Notices;
use crate::message::{Answer, LARGEST, Message, Outcome, Service, Sink, Trouble, fatal, passing};
use base64::Engine;
use splume_web::client::ureq::http::{Request, Response};
use splume_web::client::{settings, ureq};
use std::time::Duration;

/// The columns of an answer.
pub(super) const COLUMNS: [&str; 5] =
    ["outputStatusCode", "outputStatus", "outputBody", "outputContentType", "outputHeader"];

const MOST_REDIRECTS: usize = 10;
/// The most seconds for which `Retry-After` is obeyed.
const LONGEST_RESPITE: f64 = 600.0;

pub(crate) struct Client {
    pub(super) notices: Notices,
    endpoint: Endpoint,
    headers: Vec<(String, String)>,
    timeout: Duration,
    /// With the scheme and the host that it is for.
    agent: Option<(String, ureq::Agent)>,
}

impl Client {
    pub(super) fn new(endpoint: &Endpoint, notices: &Notices) -> Outcome<Client> {
        let mut headers = Vec::new();
        for header in endpoint.all("header") {
            let Some((name, value)) = header.split_once(':') else {
                return fatal("a header has the form `Name: value`");
            };
            headers.push((name.trim().to_owned(), value.trim().to_owned()));
        }
        let basic =
            endpoint.text("user").map(|user| format!("{user}:{}", endpoint.text("password").unwrap_or_default()));
        let basic = basic.map(|it| format!("Basic {}", base64::engine::general_purpose::STANDARD.encode(it)));
        headers.extend(
            endpoint.text("token").map(|it| format!("Bearer {it}")).or(basic).map(|it| ("Authorization".into(), it)),
        );
        if endpoint.text("certificateFile").is_some() {
            return fatal("HTTP calls cannot show a certificate; use a `token`, or a `user` and a `password`");
        }
        let timeout = endpoint
            .number::<f64>("timeout")?
            .and_then(|it| Duration::try_from_secs_f64(it).ok())
            .filter(|it| !it.is_zero());
        Ok(Client {
            notices: notices.clone(),
            endpoint: endpoint.clone(),
            headers,
            timeout: timeout.unwrap_or(Duration::from_secs(20)),
            agent: None,
        })
    }

    /// Follows redirects, but sends the user's headers only to the server that the user named. Only a body that
    /// `is_endless` may take any time, though no read of it does.
    pub(super) fn run(
        &mut self,
        url: &str,
        method: &[u8],
        message: &Message,
        is_endless: bool,
    ) -> Outcome<Response<ureq::Body>> {
        let (mut target, mut is_trusted) = (url.to_owned(), true);
        for _ in 0..=MOST_REDIRECTS {
            let response = self.ask(&target, method, message, is_endless, is_trusted)?;
            let keeps_meaning = match response.status().as_u16() {
                301..=303 => matches!(method, b"GET" | b"HEAD"),
                status => matches!(status, 307 | 308),
            };
            let location = response.headers().get("location").and_then(|it| it.to_str().ok());
            let Some(next) = location.filter(|_| keeps_meaning).map(|it| redirect::resolve(&target, it)) else {
                return Ok(response);
            };
            if redirect::is_secure(&target) && !redirect::is_secure(&next) {
                return fatal("the server has redirected the request to an address without TLS");
            }
            is_trusted &= redirect::stays(&target, &next);
            target = next;
        }
        fatal(format!("the server has redirected the request more than {MOST_REDIRECTS} times"))
    }

    fn ask(
        &mut self,
        url: &str,
        method: &[u8],
        message: &Message,
        is_endless: bool,
        is_trusted: bool,
    ) -> Outcome<Response<ureq::Body>> {
        let origin = redirect::origin(url);
        let agent = match self.agent.take().filter(|it| it.0 == origin) {
            Some((_, agent)) => agent,
            None => settings(url, self.endpoint.path("caFile").as_deref())
                .map_err(Trouble::Fatal)?
                .timeout_connect(Some(self.timeout))
                .timeout_per_read(is_endless.then_some(self.timeout))
                .timeout_global((!is_endless).then_some(self.timeout))
                .build()
                .new_agent(),
        };
        let mut request = Request::builder().method(method).uri(url);
        for (name, value) in self.headers.iter().chain(&message.headers) {
            if is_trusted || ["accept", "content-type"].iter().any(|it| name.eq_ignore_ascii_case(it)) {
                request = request.header(name, value);
            }
        }
        let agent = &self.agent.insert((origin.into(), agent)).1;
        let response = match &message.value {
            Some(body) => request.body(&body[..]).map(|it| agent.run(it)),
            None => request.body(()).map(|it| agent.run(it)),
        };
        response.or_else(|error| fatal(format!("the request is not valid: {error}")))?.map_err(trouble)
    }

    /// A server that is busy or broken may be asked again. One that refuses will refuse again.
    pub(super) fn judge(&self, response: &Response<ureq::Body>) -> Outcome {
        let cause = || format!("the server has answered {}", response.status());
        match response.status().as_u16() {
            200..300 => Ok(()),
            501 | 505 => fatal(cause()),
            408 | 429 | 500.. => {
                let asked = response.headers().get("retry-after").and_then(|it| seconds_until(it.to_str().ok()?));
                self.notices.defer(asked.unwrap_or(0.0).min(LONGEST_RESPITE));
                passing(cause())
            }
            _ => fatal(cause()),
        }
    }
}

/// `time` is those seconds, or a date.
fn seconds_until(time: &str) -> Option<f64> {
    let date = || jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(time).ok();
    let wait = time.parse::<u32>().ok().map(f64::from);
    wait.or_else(|| Some(date()?.duration_since(jiff::Timestamp::now()).as_secs_f64()))
}

fn trouble(error: ureq::Error) -> Trouble {
    match error {
        ureq::Error::Io(error) => error.into(),
        ureq::Error::BadUri(_) => Trouble::Fatal("the URL is not valid".into()),
        ureq::Error::BodyExceedsLimit(_) | ureq::Error::Rustls(_) => Trouble::Fatal(error.to_string()),
        _ => Trouble::Passing(error.to_string()),
    }
}

fn body(response: &mut Response<ureq::Body>) -> Outcome<Vec<u8>> {
    response.body_mut().with_config().limit(LARGEST as u64).read_to_vec().map_err(trouble)
}

impl Sink for Client {
    fn send(&mut self, messages: &[&Message], _: Option<u64>) -> Outcome {
        let url = self.endpoint.needed("url")?.to_owned();
        messages.iter().try_for_each(|message| {
            let mut response = self.run(&url, b"POST", message, false)?;
            // Reading the body lets the connection be used again.
            self.judge(&response).map(|()| drop(body(&mut response)))
        })
    }

    fn appetite(&self) -> usize {
        1
    }
}

impl Service for Client {
    fn call(&mut self, request: &Message) -> Outcome<Answer> {
        let outcome = self.run(&request.topic, request.key.as_deref().unwrap_or(b"GET"), request, false);
        let mut response = match outcome {
            // One tuple's URL must not stop the tuples after it.
            Err(Trouble::Passing(cause) | Trouble::Fatal(cause)) if self.endpoint.text("url").is_none() => {
                let refusal = Some((String::new(), format!("{}: {cause}", without_secrets(&request.topic))));
                return Ok(Answer { refusal, ..Answer::default() });
            }
            outcome => outcome?,
        };
        let shown = |(name, value): (_, &ureq::http::HeaderValue)| {
            format!("{name}: {}", String::from_utf8_lossy(value.as_bytes()))
        };
        let headers = response.headers().iter().map(shown).collect::<Vec<_>>().join("\n");
        let kind = response.headers().get("content-type").map(|it| it.as_bytes().to_vec());
        let (code, status) =
            (response.status().as_str().into(), format!("{:?} {}", response.version(), response.status()));
        let row = vec![Some(code), Some(status.into()), Some(body(&mut response)?), kind, Some(headers.into())];
        Ok(Answer { columns: COLUMNS.map(String::from).into(), rows: vec![row], refusal: None })
    }
}
