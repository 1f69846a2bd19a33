//! One node of an instance: starting it, what its threads share, and shutting it down.

pub(crate) mod changes;
mod company;
mod keeper;
mod links;
mod session;
mod slot;

use crate::bell::Bell;
use crate::catalogue::archive::Archive;
use crate::catalogue::etcd::Etcd;
use crate::catalogue::folder::Folder;
use crate::catalogue::record::{Member, Program};
use crate::catalogue::{Ledger, Snapshot};
use crate::job::log::Log;
use crate::job::process::Process;
use crate::job::protocol::Launch;
use crate::{Client, api, lock};
use splume_web::{Exposure, Listener, Problem, Serving, Tls, Token};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::net::ToSocketAddrs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// How long a node that is shutting down waits for others to take its jobs.
const LAST_DRAIN: Duration = Duration::from_secs(10);

pub struct Settings {
    pub listen: String,
    /// A folder, or for a cluster an address on S3.
    pub state: String,
    /// A certificate and its key.
    pub tls: Option<(PathBuf, PathBuf)>,
    pub insecure: bool,
    pub name: Option<String>,
    pub tags: Vec<String>,
    pub cluster: Option<Cluster>,
}

pub struct Cluster {
    pub etcd: Vec<String>,
    pub lease: Duration,
    /// For the node's logs, its copies of programs and its tokens.
    pub folder: Option<PathBuf>,
    /// Where the other nodes reach it, if not where it listens.
    pub advertise: Option<String>,
    /// The certificates that etcd's and the other nodes' must be signed by.
    pub roots: Option<PathBuf>,
}

pub(crate) struct Node {
    pub name: String,
    url: String,
    tags: Vec<String>,
    folder: PathBuf,
    pub is_clustered: bool,
    roots: Option<PathBuf>,
    /// Where its jobs' processes listen for those on other nodes, and with which certificate and key.
    ip: std::net::IpAddr,
    tls: Option<(PathBuf, PathBuf)>,
    pub admin: Token,
    pub reader: Token,
    ledger: Arc<dyn Ledger>,
    pub archive: Archive,
    pub bell: Arc<Bell>,
    /// The catalogue as the keeper last saw it. There is none while the node is out of touch.
    pub seen: Mutex<Option<Arc<Snapshot>>>,
    /// The processes that are at work here, by their jobs.
    pub running: Mutex<BTreeMap<u64, Arc<Process>>>,
    /// By their addresses.
    peers: Mutex<BTreeMap<String, Client>>,
    pub is_draining: AtomicBool,
    is_closing: AtomicBool,
}

impl Node {
    fn member(&self) -> Member {
        let (name, url, tags, draining) =
            (self.name.clone(), self.url.clone(), self.tags.clone(), self.is_draining.load(Relaxed));
        Member { name, url, tags, draining, release: env!("CARGO_PKG_VERSION").into() }
    }

    pub(crate) fn snapshot(&self) -> Result<Snapshot, Problem> {
        Snapshot::read(&*self.ledger).map_err(Problem::unavailable)
    }

    pub(crate) fn log(&self, job: u64) -> Log {
        Log::of(&self.folder, job)
    }

    fn launch(&self, job: u64, program: &Program, permit: u64) -> Launch {
        let (state, folder) = (self.archive.place.clone(), self.folder.clone());
        let (ip, tls, secret) =
            (self.ip, self.tls.clone(), format!("{}/{job}/{}", self.admin.reveal(), program.bundle));
        Launch { job, program: program.clone(), state, folder, permit, is_standby: false, ip, tls, secret }
    }

    pub(crate) fn peer(&self, member: &Member) -> Result<Client, Problem> {
        let mut peers = lock(&self.peers);
        if !peers.contains_key(&member.url) {
            let client =
                Client::new(&member.url, self.admin.reveal(), self.roots.as_deref()).map_err(Problem::unavailable)?;
            peers.insert(member.url.clone(), client.between_nodes());
        }
        Ok(peers[&member.url].clone())
    }

    fn say(&self, text: &str) {
        use std::io::Write;
        _ = writeln!(std::io::stderr(), "[{}] {text}", crate::now());
    }
}

/// A node that is serving.
pub struct Instance {
    node: Arc<Node>,
    keeper: JoinHandle<()>,
    _serving: Serving,
    _lock: File,
}

/// Makes the node's folder, which only its user may enter, and keeps other nodes out of it.
fn occupy(folder: &std::path::Path) -> Result<(PathBuf, File), String> {
    let failed = |error| format!("cannot use the folder {}: {error}", folder.display());
    splume_driver::hosted::durable::folder_with_mode(&folder.join("logs"), 0o700).map_err(failed)?;
    let held = File::open(folder).map_err(failed)?;
    held.try_lock()
        .map_err(|_| format!("another instance is using {}; stop it, or name another folder", folder.display()))?;
    Ok((fs::canonicalize(folder).map_err(failed)?, held))
}

impl Instance {
    pub fn start(settings: Settings) -> Result<Instance, String> {
        let Settings { listen, state, tls, insecure, name, tags, cluster } = settings;
        match (state.split_once("://"), &cluster) {
            (None, None) | (Some(("s3", _)), Some(_)) => {}
            (_, Some(_)) => {
                return Err("the nodes of a cluster share their state, so `--state` must be s3://BUCKET/PREFIX".into());
            }
            (_, None) => return Err("without `--etcd`, `--state` must be a folder".into()),
        }
        let absolute = |path: &PathBuf| std::path::absolute(path).unwrap_or(path.clone());
        let files = tls.as_ref().map(|(certificate, key)| (absolute(certificate), absolute(key)));
        let tls = tls.map(|(certificate, key)| Tls::load(&certificate, &key)).transpose()?;
        let remedy = "add `--tls-cert` and `--tls-key`, or `--insecure`";
        let listener = Listener::bind(&listen, Exposure { tls, insecure, remedy })?;
        let advertised = cluster.as_ref().and_then(|cluster| cluster.advertise.clone());
        if cluster.is_some() && advertised.is_none() && listener.address().ip().is_unspecified() {
            return Err(format!("the other nodes cannot call {}; add `--advertise URL`", listener.address()));
        }
        let url = advertised.unwrap_or(listener.url()).trim_end_matches('/').to_owned();
        let host = url.rsplit('/').next().unwrap_or_default();
        let resolved = || host.to_socket_addrs().or_else(|_| (host, 0).to_socket_addrs()).ok()?.next();
        let ip = Some(listener.address())
            .filter(|it| !it.ip().is_unspecified())
            .or_else(resolved)
            .unwrap_or(listener.address())
            .ip();
        let roots = cluster.as_ref().and_then(|cluster| cluster.roots.clone());
        splume_web::client::settings(&url, roots.as_deref())?;
        let name = name
            .unwrap_or(if cluster.is_some() { url.rsplit('/').next().unwrap_or_default() } else { "localhost" }.into());
        if name.is_empty() || !name.chars().all(|it| it.is_ascii_alphanumeric() || "-_.:[]".contains(it)) {
            return Err(format!("a node cannot be called {name:?}; use letters, digits, `-`, `_`, `.` and `:`"));
        }
        let own =
            |cluster: &Cluster| cluster.folder.clone().unwrap_or(format!("splume-{name}").replace(':', "-").into());
        let ((folder, _lock), bell) =
            (occupy(&cluster.as_ref().map_or(PathBuf::from(&state), own))?, Arc::new(Bell::default()));
        let place = if cluster.is_some() {
            state.trim_end_matches('/')
        } else {
            folder.to_str().ok_or("the folder's path is not UTF-8")?
        };
        let archive = Archive::open(place)?;
        let token = |name: &str| match &cluster {
            Some(_) => archive.token(name).and_then(|token| token.write(&folder.join(name)).map(|()| token)),
            None => Token::read_or_create(&folder.join(name)),
        };
        let (admin, reader) = (token("token")?, token("read-token")?);
        let ledger: Arc<dyn Ledger> = match &cluster {
            Some(cluster) => Etcd::open(&cluster.etcd, place, cluster.lease, roots.as_deref(), bell.clone())?,
            None => Arc::new(Folder::open(&folder, bell.clone())?),
        };
        allow_many_files();
        let ((seen, running, peers, is_draining, is_closing), is_clustered) = (Default::default(), cluster.is_some());
        let node = Node {
            name,
            url,
            tags,
            folder,
            is_clustered,
            roots,
            ip,
            tls: files,
            admin,
            reader,
            ledger,
            archive,
            bell,
            seen,
            running,
            peers,
            is_draining,
            is_closing,
        };
        let node = Arc::new(node);
        let session = session::Session::begin(&node)?;
        let (serving, kept) = (listener.serve(api::router(node.clone()))?, node.clone());
        let keeper = std::thread::spawn(move || keeper::keep(&kept, session));
        Ok(Instance { node, keeper, _serving: serving, _lock })
    }

    pub fn url(&self) -> &str {
        &self.node.url
    }

    pub fn token_file(&self) -> PathBuf {
        self.node.folder.join("token")
    }

    /// Hands the jobs to other nodes as far as there are any, and stops the rest at a checkpoint.
    pub fn shut_down(self) {
        if self.node.is_clustered {
            _ = self.node.drain(Instant::now() + LAST_DRAIN);
        }
        self.node.is_closing.store(true, Relaxed);
        self.node.bell.ring();
        _ = self.keeper.join();
    }
}

/// Each job takes a few descriptors, and the usual soft limit is 1,024.
fn allow_many_files() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(u64::MAX).min(1 << 16);
    if current.is_some_and(|current| current < wanted) {
        _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}
