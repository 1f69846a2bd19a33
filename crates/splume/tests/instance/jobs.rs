//! The life of jobs on one node.

use crate::common::Scratch;
use crate::node::{COUNTER, Node, Output, eventually, signal};
use std::os::unix::fs::PermissionsExt;

fn counting() -> (Scratch, Output) {
    let scratch = Scratch::with(&[("counter.spl", COUNTER)]);
    let output = Output(scratch.path().join("out.csv"));
    (scratch, output)
}

#[test]
fn a_job_is_exact_through_crashes_and_restarts_of_the_instance() {
    let (scratch, output) = counting();
    let node = Node::alone(&scratch);
    assert_eq!(scratch.path().join("state/token").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(node.ask("submit counter.spl --checkpoint-every 100ms")["name"], "Counter");
    output.grows();
    signal("KILL", &node.job_in(1, "running")["pid"]);
    node.job_once(1, "restarted", |job| job["restarts"] == 1 && job["state"] == "running");
    assert!(node.run("logs Counter").output().contains("was killed by SIGKILL"));
    output.grows();
    node.shut_down();

    let node = Node::alone(&scratch);
    assert_eq!(node.job_in(1, "running")["restarts"], 1);
    output.grows();
    drop(node);

    let node = Node::alone(&scratch);
    output.grows();
    assert!(node.ask("checkpoint 1")["checkpoint"].as_u64() > Some(3));
    assert_eq!(node.ask("cancel 1")["state"], "cancelled");
    output.assert_exact();
    node.refuses("rescale 1 --workers 2", "job 1 is cancelled");
}

#[test]
fn rescaling_and_upgrading_keep_the_state() {
    let (scratch, output) = counting();
    let node = Node::alone(&scratch);
    node.ask("submit counter.spl");
    output.grows();
    assert_eq!(node.run("rescale 1 --workers 2").output(), "job 1 (Counter) is running version 2 with 2 workers\n");
    output.grows();
    scratch.write("counter.spl", COUNTER.replace("counts", "tally"));
    node.refuses("upgrade 1 counter.spl", "the variable `counts` of `Counts`");
    scratch.write("counter.spl", COUNTER.replace("++counts[key]", "nothing"));
    node.refuses("upgrade 1 counter.spl", "counter.spl:11");
    let noting =
        r#"() as Note = Custom(Counts) { logic onTuple Counts : printStringLn("job " + (rstring)jobID()); } () as Out"#;
    scratch.write("counter.spl", COUNTER.replace("() as Out", noting));
    let job = node.ask("upgrade 1 counter.spl");
    assert_eq!([&job["running_version"], &job["workers"], &job["restarts"]], [3, 2, 0]);
    eventually("the new operator to print", || node.run("logs 1").output().contains("job 1\n").then_some(()));
    node.ask("cancel 1");
    output.assert_exact();
}

#[test]
fn an_upgrade_that_cannot_start_goes_back_to_the_old_program() {
    let (scratch, output) = counting();
    let node = Node::alone(&scratch);
    node.ask("submit counter.spl");
    output.grows();
    let failing = r#"() as Copy = FileSink(Counts) { param file : "no/such/folder.csv"; } () as Out"#;
    scratch.write("counter.spl", COUNTER.replace("() as Out", failing));
    node.refuses("upgrade 1 counter.spl", "goes on with the old one");
    node.job_in(1, "running");
    output.grows();
    node.ask("cancel 1");
    output.assert_exact();
}

#[test]
fn an_accepted_job_survives_a_loss_of_power() {
    let (scratch, output) = counting();
    let disk = crate::common::power::Disk::under(&scratch);
    // No job has yet made a file beside the node's folder, which would keep that folder's name too.
    drop(Node::start(&scratch, "state", disk.attach(&mut scratch.command(["serve", "--listen=0", "--state=state"]))));
    disk.lose_power();
    assert!(scratch.path().join("state/jobs").is_dir());
    for words in ["submit counter.spl --checkpoint-every 100ms", "rescale 1 --workers 2", "cancel 1"] {
        let mut command = scratch.command("serve --listen 0 --state state".split(' '));
        let node = Node::start(&scratch, "state", disk.attach(&mut command));
        if !words.starts_with("submit") {
            output.grows();
        }
        node.ask(words);
        let pid = node.job_once(1, "started", |job| job["pid"].is_u64() || job["state"] == "cancelled")["pid"].clone();
        drop(node);
        let is_alive = || std::fs::read_link(format!("/proc/{pid}/exe")).is_ok();
        eventually("the job to die with its node", || (!is_alive()).then_some(()));
        disk.lose_power();
    }
    assert_eq!(Node::alone(&scratch).job_in(1, "cancelled")["workers"], 2);
    output.assert_exact();
}

#[test]
fn a_bad_job_fails_or_is_cancelled_alone() {
    let (scratch, output) = counting();
    let program = |body: &str| {
        format!(
            "int32 deep(int32 n) {{ return deep(n + 1) + 1; }} composite Bad {{ graph () as B = Custom() {{ logic onProcess : {{ {body} }} }} }}"
        )
    };
    scratch.write(
        "loop.spl",
        program("mutable int32 n = 0; while (true) { while (n >= 0) { n = (n + 1) % 5; block(0.001); } }"),
    );
    scratch.write("deep.spl", program("println(deep(0));"));
    let node = Node::alone(&scratch);
    ["counter.spl", "loop.spl", "deep.spl"].iter().for_each(|file| _ = node.ask(&format!("submit {file}")));
    node.refuses("cancel Bad", "the jobs 2, 3 are all called `Bad`");
    node.job_in(2, "running");
    assert_eq!(node.ask("cancel 2")["state"], "cancelled");
    let failed = node.job_in(3, "failed");
    assert_eq!(failed["restarts"], 5);
    assert!(failed["error"].as_str().unwrap().contains("deep.spl"), "{failed}");
    scratch.write("deep.spl", program("println(1);"));
    node.ask("upgrade 3 deep.spl");
    node.job_in(3, "finished");
    assert_eq!(node.ask("cancel 1")["restarts"], 0);
    output.assert_exact();
}

#[test]
fn a_query_runs_to_its_end() {
    let query = "CREATE TABLE sales (item STRING, price INT); CREATE TABLE dear (item STRING); INSERT INTO dear SELECT item FROM sales WHERE price > 2;";
    let scratch = Scratch::with(&[("dear.sql", query), ("sales.csv", "item,price\ntea,2\ncake,3\n")]);
    let node = Node::alone(&scratch);
    assert_eq!(node.ask("submit dear.sql --input sales=sales.csv --output dear=dear.csv")["name"], "dear.sql");
    assert!(node.run("logs 1 --follow").output().ends_with("finished\n"));
    assert_eq!(scratch.read("dear.csv"), "item\ncake\n");
}

#[test]
fn placement_is_honoured_or_refused_with_its_reason() {
    let scratch = Scratch::with(&[]);
    let node = Node::start(
        &scratch,
        "state",
        &mut scratch.command("serve --listen 0 --state state --name a --tag fast".split(' ')),
    );
    let place = |placement: &str| {
        let pools = r#"Fast = createPool({tags = ["fast"]}, Sys.Shared), Big = createPool({tags = ["big"]}, Sys.Shared), Two = ["a", "b"]"#;
        let graph = "stream<int32 n> A = Beacon() { param iterations : 1u; } () as B = Custom(A) {}";
        scratch.write(
            "p.spl",
            format!("composite P {{ graph {graph} config placement : {placement}; hostPool : {pools}; }}"),
        );
    };
    for placement in ["host(Fast)", "host(Two[0])", r#"host("a"), hostColocation("x")"#] {
        place(placement);
        node.job_in(node.ask("submit p.spl")["id"].as_u64().unwrap(), "finished");
    }
    for (placement, reason) in [
        ("host(Big)", "needs one node that is tagged `big`"),
        ("host(Two[1])", "is called `b`"),
        ("host(Two[2])", "has no host 2"),
        (r#"hostExlocation("x")"#, "and apart from that"),
        ("hostIsolation", "and apart from that"),
    ] {
        place(placement);
        node.refuses("submit p.spl", reason);
    }
}

#[test]
fn a_node_refuses_to_start_where_it_could_do_harm() {
    let scratch =
        Scratch::with(&[("later/jobs/00000000000000000001", "2 {}"), ("torn/jobs/00000000000000000001", "1 {")]);
    let _node = Node::alone(&scratch);
    for (flags, reason) in [
        ("--listen 0 --state state", "another instance is using state"),
        ("--listen 0.0.0.0:0 --state other", "nothing would be encrypted"),
        ("--listen 0 --state later", "has format version 2"),
        ("--listen 0 --state torn", "is damaged"),
        ("--listen 0 --state s3://bucket/prefix", "without `--etcd`"),
    ] {
        let ended = scratch.run(["serve"].into_iter().chain(flags.split(' ')));
        assert!(ended.status == Some(1) && ended.stderr.contains(reason), "{flags}: {ended:?}");
    }
}

#[test]
fn a_job_that_saves_between_kills_is_never_given_up() {
    let (scratch, output) = counting();
    let node = Node::alone(&scratch);
    node.ask("submit counter.spl");
    for restarts in 0..8 {
        let pid = node.job_once(1, "a restart", |job| job["state"] == "running" && job["restarts"] == restarts)["pid"]
            .clone();
        node.ask("checkpoint 1");
        crate::node::signal("KILL", &pid);
    }
    output.grows();
    node.ask("cancel 1");
    output.assert_exact();
}
