//! Signed requests to one bucket, tried again while the server is away.
//!
//! Credentials come from the environment alone: no file is read for them, and no metadata service is asked.

use super::signing::{Signer, encode, encode_query, sha256};
use std::io::{self, ErrorKind};
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use ureq::http::{self, Uri};
use ureq::tls::{Certificate, RootCerts, TlsConfig};

/// How long a request is tried, before and after the server has first answered. A wrong address should fail soon.
const FIRST_PATIENCE: Duration = Duration::from_secs(3);
const PATIENCE: Duration = Duration::from_secs(300);
/// How long one attempt may go without a byte moving.
const SILENCE: Duration = Duration::from_secs(15);
const WARN_AFTER: Duration = Duration::from_secs(5);
const FIRST_BACKOFF: Duration = Duration::from_millis(50);
const LONGEST_BACKOFF: Duration = Duration::from_secs(1);

/// Set once a server has answered this process as S3 would. All its buckets are on one.
static HAS_ANSWERED: AtomicBool = AtomicBool::new(false);

pub struct Bucket {
    agent: ureq::Agent,
    signer: Signer,
    scheme: String,
    host: String,
    /// The path before a key, without its last slash.
    root: String,
    /// Whether the present outage has been reported.
    has_warned: AtomicBool,
    /// Is told when requests have been waiting for a while.
    on_delay: Box<dyn Fn(String) + Send + Sync>,
}

#[derive(Clone, Copy, Default)]
pub struct Request<'a> {
    pub method: &'a str,
    /// Empty for the bucket itself.
    pub key: &'a str,
    pub query: &'a [(&'a str, &'a str)],
    pub header: Option<(&'a str, &'a str)>,
    pub body: &'a [u8],
}

pub struct Reply {
    pub tag: String,
    /// The length of the whole object, if the body is a range of it.
    pub whole: Option<usize>,
    pub body: Vec<u8>,
}

enum Trouble {
    Passing(String),
    Lasting(io::Error),
}

fn variable(names: &[&str]) -> Option<String> {
    names.iter().find_map(|name| Some(std::env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty()))
}

impl Bucket {
    pub fn new(name: &str, on_delay: Box<dyn Fn(String) + Send + Sync>) -> Result<Bucket, String> {
        if name.trim_matches('.').is_empty()
            || !name.bytes().all(|it| it.is_ascii_alphanumeric() || b".-_".contains(&it))
        {
            return Err(format!("`{}` is not the name of a bucket, as in s3://BUCKET/PREFIX", name.escape_debug()));
        }
        let needed = |name| variable(&[name]).ok_or(format!("S3 needs the environment variable {name}"));
        let signer = Signer {
            key_id: needed("AWS_ACCESS_KEY_ID")?,
            secret: needed("AWS_SECRET_ACCESS_KEY")?,
            token: variable(&["AWS_SESSION_TOKEN"]),
            region: variable(&["AWS_REGION", "AWS_DEFAULT_REGION"]).unwrap_or("us-east-1".into()),
        };
        if !signer.region.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
            return Err("AWS_REGION must be a name such as eu-west-1".into());
        }
        let address = address(name, variable(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"]), &signer.region);
        // The value is not shown, as it might hold a password.
        let (scheme, host, root) = address.ok_or("AWS_ENDPOINT_URL must have the form https://HOST[:PORT]")?;
        let roots = RootCerts::new_with_certs(&if scheme == "https" { roots()? } else { Vec::new() });
        #[allow(deprecated, reason = "it lacks post-quantum key exchange, but builds with a C compiler alone")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(provider).root_certs(roots);
        let config = (ureq::Agent::config_builder().tls_config(tls.build()))
            .proxy(ureq::Proxy::try_from_env().filter(|_| !is_loopback(&host)))
            .http_status_as_error(false)
            .max_redirects(0)
            .max_redirects_will_error(false)
            .timeout_resolve(Some(SILENCE))
            .timeout_connect(Some(SILENCE))
            .timeout_per_read(Some(SILENCE))
            .timeout_per_write(Some(SILENCE));
        let (agent, has_warned) = (config.build().new_agent(), AtomicBool::new(false));
        Ok(Bucket { agent, signer, scheme, host, root, has_warned, on_delay })
    }

    /// A missing key is [`ErrorKind::NotFound`], and a condition that does not hold is [`ErrorKind::AlreadyExists`].
    pub fn send(&self, request: Request) -> io::Result<Reply> {
        let (start, hash, mut backoff) = (Instant::now(), sha256(request.body), FIRST_BACKOFF);
        loop {
            let cause = match self.attempt(request, &hash) {
                Err(Trouble::Passing(cause)) => format!("{}://{}: {cause}", self.scheme, self.host),
                Err(Trouble::Lasting(error)) => return Err(error),
                Ok(reply) => {
                    HAS_ANSWERED.store(true, Relaxed);
                    self.has_warned.store(false, Relaxed);
                    return Ok(reply);
                }
            };
            if start.elapsed() > if HAS_ANSWERED.load(Relaxed) { PATIENCE } else { FIRST_PATIENCE } {
                return Err(io::Error::other(cause));
            } else if start.elapsed() > WARN_AFTER && !self.has_warned.swap(true, Relaxed) {
                let most = PATIENCE.as_secs();
                (self.on_delay)(format!("for up to {most} s, for {cause}"));
            }
            // The jitter keeps jobs that share a server from all coming back at once.
            std::thread::sleep(backoff.mul_f32(0.5 + fastrand::f32() / 2.0));
            backoff = (2 * backoff).min(LONGEST_BACKOFF);
        }
    }

    fn attempt(&self, request: Request, hash: &str) -> Result<Reply, Trouble> {
        let path = format!("{}/{}", self.root, encode(request.key).replace("%2F", "/"));
        let query = encode_query(request.query);
        let uri = format!("{}://{}{path}{}{query}", self.scheme, self.host, if query.is_empty() { "" } else { "?" });
        let signed = self.signer.headers([request.method, &self.host, &path, &query], hash, jiff::Timestamp::now());
        let headers = signed.iter().map(|(name, value)| (*name, value.as_str())).chain(request.header);
        let head = http::Request::builder().method(request.method).uri(uri);
        let head = headers.fold(head, |head, (name, value)| head.header(name, value));
        let sent = match request.method {
            "PUT" | "POST" => head.body(request.body).map(|whole| self.agent.run(whole)),
            _ => head.body(()).map(|whole| self.agent.run(whole)),
        };
        let passing = |error: ureq::Error| Trouble::Passing(error.into_io().to_string());
        let malformed = |error| Trouble::Lasting(io::Error::other(format!("cannot form a request: {error}")));
        let mut response = sent.map_err(malformed)?.map_err(passing)?;
        let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok()).map(str::to_owned);
        let (status, tag, region) = (response.status(), header("etag"), header("x-amz-bucket-region"));
        let whole = header("content-range").and_then(|range| range.rsplit('/').next()?.parse().ok());
        let body = response.body_mut().with_config().read_to_vec().map_err(passing)?;
        let reply = Reply { tag: tag.unwrap_or_default(), whole, body };
        // The end of an upload can fail after its status has been sent.
        let completes = request.method == "POST" && !request.body.is_empty();
        let failed_late = completes && !reply.body.trim_ascii_end().ends_with(b"</CompleteMultipartUploadResult>");
        if status.is_success() && !failed_late {
            return Ok(reply);
        }
        let code = reply.fields("Code").pop().inspect(|_| HAS_ANSWERED.store(true, Relaxed));
        let code = code.unwrap_or(format!("HTTP {status}"));
        let kind = match (status.as_u16(), code.as_str()) {
            (200 | 408 | 429 | 500 | 502..=504, _)
            | (_, "RequestTimeout" | "ConditionalRequestConflict" | "OperationAborted") => {
                return Err(Trouble::Passing(code));
            }
            (404, "NoSuchKey" | "NoSuchUpload") => ErrorKind::NotFound,
            (416, _) => ErrorKind::UnexpectedEof,
            (412, _) => ErrorKind::AlreadyExists,
            _ => ErrorKind::Other,
        };
        // The server's own words are left out, since some quote the request's credentials.
        let remedy = match (region.filter(|region| *region != self.signer.region), code.as_str()) {
            (Some(region), _) => format!("; set AWS_REGION to {region}"),
            (_, "NoSuchBucket") => "; make the bucket first".into(),
            (_, "RequestTimeTooSkewed") => "; this machine's clock is wrong".into(),
            _ if status == 403 => "; check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and what they allow".into(),
            _ => String::new(),
        };
        Err(Trouble::Lasting(io::Error::new(kind, format!("{} answers {code}{remedy}", self.host))))
    }
}

impl Reply {
    /// The text of each element with this name. S3's replies are flat enough for that to be all we need of XML.
    pub fn fields(&self, name: &str) -> Vec<String> {
        let (text, open) = (String::from_utf8_lossy(&self.body), format!("<{name}>"));
        let contents = text.split(&open).skip(1).filter_map(|rest| rest.split('<').next());
        contents.filter_map(|raw| Some(quick_xml::escape::unescape(raw).ok()?.into_owned())).collect()
    }
}

/// The scheme, the host, and the path of a bucket. Only Amazon's own servers get its name as part of the host's.
fn address(bucket: &str, endpoint: Option<String>, region: &str) -> Option<(String, String, String)> {
    let Some(endpoint) = endpoint else {
        let host = format!("s3.{region}.amazonaws.com{}", if region.starts_with("cn-") { ".cn" } else { "" });
        // Their certificate covers only one more label.
        return Some(match bucket.contains('.') {
            true => ("https".into(), host, format!("/{bucket}")),
            false => ("https".into(), format!("{bucket}.{host}"), String::new()),
        });
    };
    let uri: Uri = endpoint.parse().ok()?;
    let scheme = uri.scheme_str().filter(|scheme| ["http", "https"].contains(scheme))?;
    let host = uri.authority().map(|it| it.as_str()).filter(|host| !host.contains('@') && uri.query().is_none())?;
    Some((scheme.into(), host.into(), format!("{}/{bucket}", uri.path().trim_end_matches('/'))))
}

fn is_loopback(host: &str) -> bool {
    let Ok(authority) = host.parse::<http::uri::Authority>() else { return false };
    let name = authority.host().trim_matches(['[', ']']);
    name == "localhost" || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

fn roots() -> Result<Vec<Certificate<'static>>, String> {
    let bundle = variable(&["AWS_CA_BUNDLE"]);
    let found = match &bundle {
        Some(path) => rustls_native_certs::load_certs_from_paths(Some(path.as_ref()), None),
        None => rustls_native_certs::load_native_certs(),
    };
    match (found.certs.is_empty(), bundle) {
        (false, _) => Ok(found.certs.iter().map(|der| Certificate::from_der(der).to_owned()).collect()),
        (true, Some(path)) => Err(format!("no certificate can be read from {path}, which AWS_CA_BUNDLE names")),
        (true, None) => Err("this system has no root certificates; name a file of them in AWS_CA_BUNDLE".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_is_in_the_host_only_where_the_certificate_allows() {
        let url = |bucket, endpoint: Option<&str>| {
            address(bucket, endpoint.map(Into::into), "eu-west-1").map(|(a, b, c)| format!("{a}://{b}{c}"))
        };
        assert_eq!(url("jobs", None).unwrap(), "https://jobs.s3.eu-west-1.amazonaws.com");
        assert_eq!(url("a.b", None).unwrap(), "https://s3.eu-west-1.amazonaws.com/a.b");
        assert_eq!(url("jobs", Some("http://127.0.0.1:8333/")).unwrap(), "http://127.0.0.1:8333/jobs");
        for refused in ["127.0.0.1:8333", "ftp://127.0.0.1", "http://name:password@127.0.0.1"] {
            assert_eq!(url("jobs", Some(refused)), None);
        }
    }
}
