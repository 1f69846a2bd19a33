//! Random windows over random data give what a naive model of them gives.

#[path = "../common/mod.rs"]
mod common;
mod model;

use common::Scratch;
use model::{Event, Policy, Row, Window};
use std::collections::{BTreeMap, BTreeSet};

/// SplitMix64.
pub struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % limit as u64) as usize
    }

    fn chance(&mut self, one_in: usize) -> bool {
        self.below(one_in) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}

/// The tuples before each window marker, and then those after the last.
type Firings = Vec<Vec<Vec<f64>>>;

/// An invocation that makes the stream `Out#`, where `#` stands for its number, and what should come of it.
struct Trial {
    invocation: String,
    expected: Firings,
    /// Whether the order of the tuples of a firing is defined, and whether that of the firings is.
    ordered: [bool; 2],
}

/// Some keys are too long to be held inline. Each row goes to `Rows`, and to `Left` or `Right` by its value.
const SOURCE: &str = r#"
    stream<int32 id, int32 key, int32 group, int32 at, int32 value, boolean marked> Read = FileSource() {
        param file : "rows.csv";
    }
    (stream<Read, tuple<rstring name>> Rows; stream<Rows> Left; stream<Rows> Right) = Custom(Read) {
        logic onTuple Read : {
            rstring name = (rstring)key + (key % 2 == 0 ? "" : " has a rather long name");
            Rows row = { id = id, key = key, group = group, at = at, value = value, marked = marked, name = name };
            submit(row, Rows);
            submit(row, value % 2 == 0 ? 1u : 2u);
            if (marked) submit(Sys.WindowMarker, Rows);
        }
    }"#;

const DIGEST: &str = "
    int32 digest(list<int32> values) {
        mutable int32 sum = 0;
        for (int32 value in values) sum = (sum * 31 + value) % 1000003;
        return sum;
    }";

fn check(trial: fn(&mut Random, &[Row]) -> Trial) {
    let seeds = std::env::var("SPLUME_SEEDS").map_or(4, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        let random = &mut Random(seed);
        let (disorder, mut clock) = ([1, 3, 25][seed as usize % 3], -40);
        let mut row = |id| {
            clock += random.below(3) as i64;
            let [key, group, delay, value] = [5, 3, disorder, 19].map(|limit| random.below(limit) as i64);
            Row { id, key, group, at: clock - delay, value: value - 9, marked: random.chance(9) }
        };
        let rows: Vec<_> = (1..=300).map(&mut row).collect();
        let line =
            |row: &Row| format!("{},{},{},{},{},{}\n", row.id, row.key, row.group, row.at, row.value, row.marked);
        let trials: Vec<_> = (0..8).map(|_| trial(random, &rows)).collect();
        let graph = trials.iter().enumerate().map(|(number, trial)| {
            let sink =
                format!("() as Sink# = FileSink(Out#) {{ param file : \"{number}\"; writePunctuations : true; }}");
            format!("{}\n{sink}\n", trial.invocation).replace('#', &number.to_string())
        });
        let program = format!("{DIGEST}\ncomposite Main {{ graph {SOURCE}\n{} }}", graph.collect::<String>());
        let scratch =
            Scratch::with(&[("Main.spl", &program), ("rows.csv", &rows.iter().map(line).collect::<String>())]);
        scratch.run(["run", "."]).output();
        for (number, Trial { invocation, expected, ordered }) in trials.into_iter().enumerate() {
            let text = scratch.read(&number.to_string()).replace("Punctuation received: FinalMarker\n", "");
            let numbers = |line: &str| line.split(',').map(|field| field.parse().unwrap()).collect();
            let found = text.split("Punctuation received: WindowMarker\n").map(|it| it.lines().map(numbers).collect());
            let [found, expected] = [found.collect(), expected].map(|firings| normalised(firings, ordered));
            for (index, (found, expected)) in found.iter().zip(&expected).enumerate() {
                let is_close = found.concat().iter().zip(expected.concat()).all(|(a, b)| (a - b).abs() < 1e-9);
                let is_same = is_close && found.len() == expected.len();
                assert!(is_same, "seed {seed}, firing {index}: {found:?} should be {expected:?}\n{invocation}");
            }
            assert_eq!(found.len(), expected.len(), "seed {seed}: the number of firings of\n{invocation}");
        }
    }
}

fn normalised(mut firings: Firings, [within, between]: [bool; 2]) -> Firings {
    if !within {
        firings.iter_mut().for_each(|firing| firing.sort_by(|a, b| a.partial_cmp(b).unwrap()));
    }
    if !between {
        firings.sort_by(|a, b| a.partial_cmp(b).unwrap());
    }
    firings
}

fn tumbling(random: &mut Random) -> Window {
    let policy = if random.chance(3) { Policy::Punct } else { Policy::random(random, &[1, 2, 7]) };
    Window::new(random, policy, None)
}

fn events(window: &mut Window, rows: &[Row]) -> Vec<Event> {
    let mut events = Vec::new();
    for row in rows {
        events.extend(window.insert(*row));
        events.extend(if row.marked { window.punctuate() } else { Vec::new() });
    }
    events
}

fn values(rows: &[Row]) -> impl Iterator<Item = i64> {
    rows.iter().map(|row| row.value)
}

fn mean(rows: &[Row]) -> f64 {
    values(rows).sum::<i64>() as f64 / rows.len() as f64
}

fn greatest(rows: &[Row]) -> Vec<Row> {
    rows.iter().filter(|row| Some(row.value) == values(rows).max()).copied().collect()
}

type Function = (&'static str, fn(&[Row]) -> f64);

const FUNCTIONS: &[Function] = &[
    ("Count()", |rows| rows.len() as f64),
    ("key", |rows| rows[rows.len() - 1].key as f64),
    ("First(id)", |rows| rows[0].id as f64),
    ("length(First(name))", |rows| if rows[0].key % 2 == 0 { 1.0 } else { 24.0 }),
    ("Sum(value)", |rows| values(rows).sum::<i64>() as f64),
    ("Sum((float64)value / 10.0)", |rows| values(rows).sum::<i64>() as f64 / 10.0),
    ("Sum([id, value])[1]", |rows| values(rows).sum::<i64>() as f64),
    ("Average(value)", |rows| mean(rows).trunc()),
    ("(Average((int64)value * 999999999999999999l) % 1000l)", |rows| {
        (i128::from(values(rows).sum::<i64>()) * 999_999_999_999_999_999 / rows.len() as i128 % 1000) as f64
    }),
    ("Average((float64)value)", mean),
    ("PopulationStdDev((float64)value)", |rows| {
        (values(rows).map(|value| (value as f64 - mean(rows)).powi(2)).sum::<f64>() / rows.len() as f64).sqrt()
    }),
    ("Min(value)", |rows| values(rows).min().unwrap() as f64),
    ("Max((float64)value)", |rows| values(rows).max().unwrap() as f64),
    ("length(Max(name))", |rows| if rows.iter().map(|row| row.key).max().unwrap() % 2 == 0 { 1.0 } else { 24.0 }),
    ("MaxCount(value)", |rows| greatest(rows).len() as f64),
    ("ArgMax(value, id)", |rows| greatest(rows)[0].id as f64),
    ("size(CollectArgMax(value, key))", |rows| {
        BTreeSet::from_iter(greatest(rows).iter().map(|row| row.key)).len() as f64
    }),
    ("CountDistinct(value)", |rows| BTreeSet::from_iter(values(rows)).len() as f64),
    ("digest(Collect(id))", |rows| rows.iter().fold(0, |sum, row| (sum * 31 + row.id) % 1_000_003) as f64),
];

fn aggregate(random: &mut Random, rows: &[Row]) -> Trial {
    let (eviction, trigger) = (Policy::random(random, &[1, 3, 10, 11, 40]), Policy::random(random, &[1, 1, 4]));
    let mut window = if random.chance(3) { tumbling(random) } else { Window::new(random, eviction, Some(trigger)) };
    let (slides, grouped, counts_all) = (window.trigger.is_some(), random.chance(2), random.chance(3));
    let (incomplete, evicted) = (slides && random.chance(2), !slides && window.limit.is_some() && random.chance(2));
    let functions: Vec<_> = FUNCTIONS.iter().filter(|_| random.chance(4)).collect();
    let calls = functions.iter().map(|(call, _)| *call).chain(counts_all.then_some("CountAll()"));
    let calls: Vec<_> = ["id"].into_iter().chain(calls).enumerate().collect();
    let list = |each: fn(&(usize, &str)) -> String| calls.iter().map(each).collect::<Vec<_>>().join(", ");
    let invocation = format!(
        "stream<{}> Out# = Aggregate(Rows) {{
            window Rows : {};
            param aggregateIncompleteWindows : {incomplete}; aggregateEvictedPartitions : {evicted}; {} {}
            output Out# : {};
        }}",
        list(|(at, _)| format!("float64 a{at}")),
        window.text(random),
        if window.partitioned { random.pick(&["partitionBy : name;", "partitionBy : key, name;"]) } else { "" },
        if grouped { "groupBy : group;" } else { "" },
        list(|(at, call)| format!("a{at} = (float64){call}")),
    );
    let results = |rows: Vec<Row>, held: usize| {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        rows.iter().for_each(|row| groups.entry(grouped.then_some(row.group)).or_default().push(*row));
        let all = counts_all.then_some(if slides { held } else { rows.len() } as f64);
        let result = |group: &Vec<Row>| {
            let results = functions.iter().map(|(_, function)| function(group));
            [group[group.len() - 1].id as f64].into_iter().chain(results).chain(all).collect()
        };
        groups.values().map(result).collect()
    };
    let firings = events(&mut window, rows).into_iter().filter_map(|event| match event {
        Event::Fired(rows, held, was_full) if was_full || incomplete => Some(results(rows, held)),
        Event::Discarded(rows) if evicted => Some(results(rows, 0)),
        _ => None,
    });
    Trial {
        invocation,
        expected: firings.chain([Vec::new()]).collect(),
        ordered: [false, window.policy != Policy::Punct],
    }
}

fn join(random: &mut Random, rows: &[Row]) -> Trial {
    let mut windows = [(); 2].map(|()| {
        let eviction = Policy::random(random, &[0, 1, 2, 9]);
        Window::new(random, eviction, Some(Policy::Count(1)))
    });
    let (algorithm, outer) = random.pick(&[
        ("inner", [false, false]),
        ("leftOuter", [true, false]),
        ("rightOuter", [false, true]),
        ("outer", [true, true]),
    ]);
    let equality = random.pick(&["", "name", "group"]);
    let parameters = |suffix: &str, stream: &str, window: &Window| {
        let partition = window.partitioned.then(|| format!("partitionBy{suffix} : {stream}.name;"));
        let equality = (!equality.is_empty()).then(|| format!("equality{suffix} : {stream}.{equality};"));
        partition.into_iter().chain(equality).collect::<String>()
    };
    let invocation = format!(
        "stream<int32 left, int32 right> Out# = Join(Left; Right) {{
            window Left : {}; Right : {};
            param algorithm : {algorithm}; match : Left.value < Right.value; {} {}
            output Out# : left = Left.id, right = Right.id;
        }}",
        windows[0].text(random),
        windows[1].text(random),
        parameters("LHS", "Left", &windows[0]),
        parameters("RHS", "Right", &windows[1]),
    );
    let (mut matched, mut expected) = (BTreeSet::new(), Vec::new());
    for row in rows {
        let (side, mut firing) = (usize::from(row.value % 2 != 0), Vec::new());
        for other in windows[1 - side].partitions.iter().flat_map(|partition| &partition.rows) {
            let (left, right) = if side == 0 { (row, other) } else { (other, row) };
            let is_equal =
                (equality != "name" || left.key == right.key) && (equality != "group" || left.group == right.group);
            if is_equal && left.value < right.value {
                matched.extend([left.id, right.id]);
                firing.push(vec![left.id as f64, right.id as f64]);
            }
        }
        firing.extend(windows[side].insert(*row).into_iter().filter_map(|event| match event {
            Event::Evicted(lone) if outer[side] && !matched.contains(&lone.id) => {
                Some(if side == 0 { vec![lone.id as f64, 0.0] } else { vec![0.0, lone.id as f64] })
            }
            _ => None,
        }));
        expected.extend((!firing.is_empty()).then_some(firing));
    }
    expected.push(Vec::new());
    Trial { invocation, expected, ordered: [windows.iter().all(|window| !window.partitioned), true] }
}

fn sort(random: &mut Random, rows: &[Row]) -> Trial {
    let (size, slides) = (random.pick(&[1, 2, 30]), random.chance(3));
    let sliding =
        Window { partitioned: false, limit: None, ..Window::new(random, Policy::Count(size), Some(Policy::Count(1))) };
    let mut window = if slides { sliding } else { tumbling(random) };
    let invocation = format!(
        "stream<Rows> Sorted# = Sort(Rows) {{ window Rows : {}; param sortBy : name, value; order : ascending, descending; {} }}
        stream<int32 id> Out# = Functor(Sorted#) {{ }}",
        window.text(random),
        if window.partitioned { "partitionBy : key;" } else { "" }
    );
    let sorted = |mut rows: Vec<Row>| {
        rows.sort_by_key(|row| (row.key, -row.value));
        rows
    };
    let mut firings = vec![];
    let (mut held, mut rest) = (Vec::new(), Vec::new());
    for row in rows.iter().filter(|_| slides) {
        rest.extend((held.len() == size).then(|| held.remove(0)));
        held = sorted([held, vec![*row]].concat());
    }
    for event in events(&mut window, rows).into_iter().filter(|_| !slides) {
        firings.extend(if let Event::Fired(rows, ..) = event { Some(sorted(rows)) } else { None });
    }
    firings.push([rest, held].concat());
    let expected = firings.iter().map(|rows| rows.iter().map(|row| vec![row.id as f64]).collect()).collect();
    Trial { invocation, expected, ordered: [true, window.policy != Policy::Punct] }
}

#[test]
fn aggregates_agree_with_the_model() {
    check(aggregate);
}

#[test]
fn joins_agree_with_the_model() {
    check(join);
}

#[test]
fn sorts_agree_with_the_model() {
    check(sort);
}
