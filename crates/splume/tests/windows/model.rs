//! Windows as their definition reads: lists of whole tuples, searched from end to end.

use crate::Random;

#[derive(Clone, Copy)]
pub struct Row {
    pub id: i64,
    pub key: i64,
    pub group: i64,
    pub at: i64,
    pub value: i64,
    /// Whether a window marker follows it.
    pub marked: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Policy {
    Count(usize),
    Delta(i64),
    Punct,
}

#[derive(Clone, Copy)]
pub enum Limit {
    Partitions(usize),
    Tuples(usize),
}

#[derive(Clone, Default)]
pub struct Partition {
    pub key: i64,
    pub rows: Vec<Row>,
    was_full: bool,
    arrivals: usize,
    mark: Option<i64>,
}

pub enum Event {
    /// A partition's rows, how many all partitions hold, and whether it has been full.
    Fired(Vec<Row>, usize, bool),
    Evicted(Row),
    Discarded(Vec<Row>),
}

pub struct Window {
    pub policy: Policy,
    /// Only a sliding window has one.
    pub trigger: Option<Policy>,
    pub partitioned: bool,
    pub limit: Option<Limit>,
    /// Least recently used first.
    pub partitions: Vec<Partition>,
}

impl Policy {
    pub fn random(random: &mut Random, counts: &[usize]) -> Policy {
        if random.chance(2) { Policy::Count(random.pick(counts)) } else { Policy::Delta(random.pick(&[0, 2, 9, 60])) }
    }

    /// Sometimes with a size that is not known when compiling.
    fn text(self, random: &mut Random) -> String {
        let hidden = if random.chance(4) { " + (int32)(random() * 0.5)" } else { "" };
        match self {
            Policy::Count(1) => "count(1)".into(),
            Policy::Count(size) => format!("count({size}{hidden})"),
            Policy::Delta(size) => format!("delta(at, {size}{hidden})"),
            Policy::Punct => "punct()".into(),
        }
    }
}

impl Window {
    pub fn new(random: &mut Random, policy: Policy, trigger: Option<Policy>) -> Window {
        let limits =
            [None, None, Some(Limit::Partitions(random.pick(&[1, 3]))), Some(Limit::Tuples(random.pick(&[2, 12])))];
        let partitioned = !random.chance(3);
        Window {
            policy,
            trigger,
            partitioned,
            limit: random.pick(&limits).filter(|_| partitioned),
            partitions: Vec::new(),
        }
    }

    pub fn text(&self, random: &mut Random) -> String {
        let mut parts =
            vec![if self.trigger.is_some() { "sliding" } else { "tumbling" }.into(), self.policy.text(random)];
        parts.extend(self.trigger.map(|trigger| trigger.text(random)));
        parts.extend(self.partitioned.then(|| "partitioned".into()));
        parts.extend(self.limit.map(|limit| match limit {
            Limit::Partitions(most) => format!("partitionCount({most})"),
            Limit::Tuples(most) => format!("tupleCount({most})"),
        }));
        parts.join(", ")
    }

    fn held(&self) -> usize {
        self.partitions.iter().map(|partition| partition.rows.len()).sum()
    }

    pub fn insert(&mut self, row: Row) -> Vec<Event> {
        let (key, mut events) = (if self.partitioned { row.key } else { 0 }, Vec::new());
        let found = self.partitions.iter().position(|partition| partition.key == key);
        let mut own = found.map_or(Partition { key, ..Partition::default() }, |at| self.partitions.remove(at));
        if let Some(Policy::Delta(size)) = self.trigger
            && row.at - *own.mark.get_or_insert(row.at) > size
        {
            own.mark = Some(row.at);
            events.push(Event::Fired(own.rows.clone(), self.held() + own.rows.len(), own.was_full));
        }
        match (self.policy, self.trigger) {
            (Policy::Count(0), _) => return vec![Event::Evicted(row)],
            (Policy::Delta(size), None) if own.rows.first().is_some_and(|oldest| row.at - oldest.at > size) => {
                events.push(Event::Fired(std::mem::take(&mut own.rows), 0, true));
            }
            (Policy::Count(size), Some(_)) if own.rows.len() == size => events.push(Event::Evicted(own.rows.remove(0))),
            (Policy::Delta(size), Some(_)) => {
                own.was_full |= own.rows.iter().any(|old| row.at - old.at > size);
                events.extend(own.rows.extract_if(.., |old| row.at - old.at > size).map(Event::Evicted));
            }
            _ => {}
        }
        own.rows.push(row);
        own.was_full |= self.policy == Policy::Count(own.rows.len());
        self.partitions.push(own);
        while match self.limit {
            Some(Limit::Partitions(most)) => self.partitions.len() > most,
            Some(Limit::Tuples(most)) => self.held() > most,
            None => false,
        } {
            events.push(Event::Discarded(self.partitions.remove(0).rows));
        }
        let held = self.held();
        match (self.partitions.last_mut(), self.trigger) {
            (Some(own), None) if own.was_full => {
                events.extend(self.partitions.pop().map(|it| Event::Fired(it.rows, 0, true)))
            }
            (Some(own), Some(Policy::Count(every))) => {
                own.arrivals += 1;
                events.extend((own.arrivals % every == 0).then(|| Event::Fired(own.rows.clone(), held, own.was_full)));
            }
            _ => {}
        }
        events
    }

    pub fn punctuate(&mut self) -> Vec<Event> {
        match self.policy {
            Policy::Punct if self.partitions.is_empty() => vec![Event::Fired(Vec::new(), 0, true)],
            Policy::Punct => self.partitions.drain(..).map(|partition| Event::Fired(partition.rows, 0, true)).collect(),
            _ => Vec::new(),
        }
    }
}
