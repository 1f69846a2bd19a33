//! PostgreSQL.

use crate::common::TIMEOUT;
use crate::jobs::*;
use crate::proxy;
use crate::servers::{Kind, PASSWORD, Server};
use std::sync::atomic::Ordering::SeqCst;

#[test]
#[ignore = "needs PostgreSQL"]
fn rows_are_written_exactly_once_through_crashes_and_lost_replies() {
    let (mut server, scratch) = (Server::new(Kind::Postgres), scratch(200_000));
    server.sql("CREATE TABLE numbers (n bigint)");
    let (port, faults) = proxy::start(server.port);
    let url = format!("{}?table=numbers&sslmode=disable", server.database(port));
    faults.lost_commits.store(1, SeqCst);
    let job = keep_copying(&scratch, "job", "numbers.csv", &url);
    eventually(&scratch, "a lost reply", || faults.lost_commits.load(SeqCst) == 0);
    drop(job);
    faults.lost_commits.store(2, SeqCst);
    let job = keep_copying(&scratch, "job", "numbers.csv", &url);
    eventually(&scratch, "another", || faults.lost_commits.load(SeqCst) < 2);
    server.kill();
    std::thread::sleep(outage());
    server.start();
    job.finish(b"", TIMEOUT).unwrap().output();
    assert_eq!(server.sql("SELECT count(*), count(DISTINCT n), max(n) FROM numbers"), "200000|200000|199999\n");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn lookups_upserts_and_secrets() {
    let (server, scratch) = (Server::new(Kind::Postgres), example("postgres"));
    server.sql("CREATE TABLE limits AS SELECT 'boiler' AS sensor, 81.0::float8 AS most; CREATE TABLE alarms (sensor text, celsius float8)");
    let url = format!("jdbc:postgresql://localhost:{}/postgres", server.port);
    let run = |more: &str| scratch.run(["run", "main.spl", "-P", &format!("server={url}?user=plant&password={more}")]);
    let certificate = server.folder.path().join("cert.pem");
    run(&format!("{PASSWORD}&sslmode=verify-full&caFile={}", certificate.display())).output();
    assert_eq!(server.sql("TABLE alarms"), "boiler|81.5\nboiler|82.5\n");
    assert_fails(&run(&format!("{PASSWORD}&sslmode=verify-full")), "TLS failed");
    let wrong = run("wrong-secret");
    assert_fails(&wrong, "password authentication failed");
    assert!(!wrong.stderr.contains("wrong-secret"));

    server.sql("CREATE TABLE totals (who text PRIMARY KEY, total bigint)");
    scratch.write("in.csv", "who,n\n'); DROP TABLE totals; --,1\nb,2\nc,1\nb,3\nc,9\n");
    scratch.write("secret", format!("{PASSWORD}\n"));
    let script = format!(
        "CREATE TABLE source (who STRING, n BIGINT);
         CREATE TABLE totals (who STRING, total BIGINT, PRIMARY KEY (who) NOT ENFORCED) WITH ('connector' = 'jdbc',
             'url' = '{url}', 'table-name' = 'totals', 'username' = 'plant', 'password' = 'file:secret');
         INSERT INTO totals SELECT who, SUM(n) FROM source GROUP BY who HAVING SUM(n) < 10;"
    );
    scratch.write("totals.sql", script);
    scratch.run(["run", "totals.sql", "--input", "source=in.csv"]).output();
    assert_eq!(server.sql("TABLE totals ORDER BY total"), "'); DROP TABLE totals; --|1\nb|5\n");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_job_whose_input_has_ended_still_owes_its_last_rows() {
    let (server, scratch) = (Server::new(Kind::Postgres), scratch(5));
    let url = format!("{}?table=numbers", server.database(server.port));
    let run = || scratch.run(format!("{} --state state", copying("numbers.csv", &url)).split(' '));
    (0..2).for_each(|_| assert_fails(&run(), "does not exist"));
    server.sql("CREATE TABLE numbers (n bigint)");
    (0..2).for_each(|_| _ = run().output());
    assert_eq!(server.sql("SELECT count(*) FROM numbers"), "5\n");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn sql_looks_rows_up_in_a_table_and_reads_one_exactly_through_crashes() {
    let (server, scratch) = (Server::new(Kind::Postgres), scratch(4));
    server.sql(
        "CREATE TABLE names (n bigint, name text, price numeric(9,2), since timestamptz, day date, line text);
         INSERT INTO names VALUES (1, e'o\\n\"ne', 1.5, '2026-01-02 03:04:05+01', '2026-03-04', 'x'), (2, NULL, NULL, NULL, NULL, NULL);
         CREATE TABLE numbers AS SELECT generate_series(0, 99999) AS n",
    );
    let url = server.database(server.port);
    let script = format!(
        "CREATE TABLE source (n BIGINT);
         CREATE TABLE names (n BIGINT, name STRING, price DECIMAL(9,2), since TIMESTAMP(3), `day` DATE)
             WITH ('connector' = 'jdbc', 'url' = 'jdbc:{url}', 'table-name' = 'names');
         SELECT names.* FROM source JOIN names ON source.n = names.n;"
    );
    scratch.write("lookup.sql", script);
    assert_eq!(
        scratch.run(["run", "lookup.sql", "--input", "source=numbers.csv"]).output(),
        "n,name,price,since,day\n1,\"o\n\"\"ne\",1.50,2026-01-02 02:04:05.000,2026-03-04\n2,,,,\n"
    );
    let table = format!("{url}?table=numbers");
    for length in [1000, 30_000] {
        let _killed = keep_copying(&scratch, "reader", &table, "out.csv");
        eventually(&scratch, "more numbers", || numbers(&scratch, "out.csv").len() >= length);
    }
    scratch.run(format!("{} --state reader.state", copying(&table, "out.csv")).split(' ')).output();
    let mut read = numbers(&scratch, "out.csv");
    read.sort_unstable();
    assert!(read.into_iter().eq(0..100_000));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_table_is_read_in_the_order_of_its_time_and_by_the_declared_columns() {
    let (server, scratch) = (Server::new(Kind::Postgres), scratch(0));
    server.sql(
        "CREATE TABLE events AS SELECT id, timestamp '2026-01-01' + id * interval '1 s' AS ts, 'NaN'::float8 AS x, '{}'::json AS j
         FROM generate_series(119, 0, -1) AS id",
    );
    let run = |columns: &str, query: &str| {
        scratch.write("q.sql", format!("CREATE TABLE events ({columns}); {query};"));
        scratch.run(["run", "q.sql", &format!("--input=events={}?table=events", server.database(server.port))])
    };
    let windows = "SELECT COUNT(*) AS n FROM TABLE(TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL '1' MINUTE))
        GROUP BY window_start, window_end";
    assert_eq!(run("id INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts", windows).output(), "n\n60\n60\n");
    assert_eq!(run("id INT, x DOUBLE, j STRING", "SELECT x, j FROM events WHERE id = 1").output(), "x,j\nNaN,{}\n");
    assert_fails(&run("idd INT", "SELECT * FROM events"), "\"idd\" does not exist");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_server_that_says_much_of_large_rows_does_not_stall_the_sink() {
    let (server, scratch) = (Server::new(Kind::Postgres), scratch(1000));
    server.sql(
        "CREATE TABLE texts (t text);
         CREATE FUNCTION tell() RETURNS trigger AS 'BEGIN RAISE NOTICE ''%'', new; RETURN new; END' LANGUAGE plpgsql;
         CREATE TRIGGER told BEFORE INSERT ON texts FOR EACH ROW EXECUTE FUNCTION tell()",
    );
    scratch.write(
        "copy.sql",
        "CREATE TABLE source (t STRING); CREATE TABLE target (t STRING); INSERT INTO target SELECT t FROM source;",
    );
    scratch.write("texts.csv", format!("t\n{}", format!("{}\n", "x".repeat(20_000)).repeat(700)));
    let tls = format!("&sslmode=require&caFile={}", server.folder.path().join("cert.pem").display());
    for settings in ["", &tls] {
        copy(&scratch, "texts.csv", &format!("{}?table=texts{settings}", server.database(server.port))).output();
    }
    assert_eq!(server.sql("SELECT count(*) FROM texts"), "1400\n");
}
