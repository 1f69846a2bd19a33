//! Merges partitions by event time, which gives each a watermark of its own.
//!
//! A message leaves only when every other partition shows one that is no earlier. So the ordinary watermark, made of
//! the merged stream, never passes that of a partition, and a message is late only if it is late in its own.

use crate::link::STALL;
use crate::message::{Event, Message, Partition};
use splume_value::Context;
use std::collections::{BTreeSet, VecDeque};
use std::time::{Duration, Instant};

/// A partition that is ahead by so many bytes is not read until it is ahead by half of that.
const CROWDED: usize = 8 << 20;

pub(crate) struct Lanes {
    lanes: Vec<Lane>,
    idle_timeout: Option<Duration>,
    /// Since when messages have been held for an empty partition, and whether the user knows.
    stalled: Option<(Instant, bool)>,
}

#[derive(Default)]
struct Lane {
    partition: Partition,
    queue: VecDeque<(i64, Message)>,
    weight: usize,
    is_paused: bool,
    /// A partition that only lags is never drained, and so never idle.
    drained: Option<Instant>,
    is_finished: bool,
}

impl Lanes {
    pub fn new(idle_timeout: Option<Duration>) -> Lanes {
        Lanes { lanes: Vec::new(), idle_timeout, stalled: None }
    }

    pub fn are_several(&self) -> bool {
        self.lanes.len() > 1
    }

    fn lane(&mut self, topic: &str, number: i32) -> &mut Lane {
        let at = self.lanes.binary_search_by(|it| (it.partition.1, &*it.partition.0).cmp(&(number, topic)));
        let at = at.unwrap_or_else(|at| {
            self.lanes.insert(at, Lane { partition: (topic.into(), number), ..Lane::default() });
            at
        });
        &mut self.lanes[at]
    }

    pub fn add(&mut self, time: i64, message: Message) {
        let lane = self.lane(&message.topic, message.partition.unwrap_or(0));
        (lane.weight, lane.drained) = (lane.weight + message.weight(), None);
        lane.queue.push_back((time, message));
    }

    pub fn note(&mut self, events: &[(Partition, Event)]) {
        for ((topic, number), event) in events {
            let lane = self.lane(topic, *number);
            match event {
                Event::Found(_) | Event::Moved(_) => {}
                Event::Drained => _ = lane.drained.get_or_insert_with(Instant::now),
                Event::Finished => lane.is_finished = true,
            }
        }
    }

    /// A partition that must speak before any other may.
    fn awaited(&self) -> Option<&Lane> {
        let is_idle =
            |lane: &Lane| lane.drained.zip(self.idle_timeout).is_some_and(|(since, it)| since.elapsed() >= it);
        self.lanes.iter().find(|lane| lane.queue.is_empty() && !lane.is_finished && !is_idle(lane))
    }

    pub fn earliest(&mut self, has_ended: bool) -> Option<Message> {
        if !has_ended && self.awaited().is_some() {
            return None;
        }
        let lane = self.lanes.iter_mut().filter(|it| !it.queue.is_empty()).min_by_key(|it| it.queue[0].0)?;
        let (_, message) = lane.queue.pop_front()?;
        (lane.weight, self.stalled) = (lane.weight - message.weight(), None);
        Some(message)
    }

    pub fn crowded(&mut self) -> BTreeSet<Partition> {
        self.lanes
            .iter_mut()
            .for_each(|it| it.is_paused = it.weight > if it.is_paused { CROWDED / 2 } else { CROWDED });
        self.lanes.iter().filter(|it| it.is_paused).map(|it| it.partition.clone()).collect()
    }

    /// Reports a stall. If messages are held, it gives the seconds after which to look again.
    pub fn watch(&mut self, cx: &Context) -> Option<f64> {
        self.lanes.iter().find(|lane| !lane.queue.is_empty())?;
        let (since, is_known) = *self.stalled.get_or_insert((Instant::now(), false));
        if let Some((topic, number)) =
            self.awaited().map(|it| &it.partition).filter(|_| !is_known && since.elapsed() > STALL)
        {
            cx.warn(&format!(
                "event time has stalled: `{topic}`, partition {number} has no message, and the others wait for it; \
                 an idle timeout lets them go on"
            ));
            self.stalled = Some((since, true));
        }
        Some(self.idle_timeout.map_or(1.0, |it| (it.as_secs_f64() / 4.0).clamp(0.001, 1.0)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lagging_partition_holds_the_others_and_an_idle_one_does_not() {
        let (mut lanes, partition) = (Lanes::new(Some(Duration::ZERO)), |number| (String::new(), number));
        lanes.note(&[0, 1, 2].map(|it| (partition(it), Event::Found(0))));
        for (number, offset) in [(0, 1), (0, 5), (1, 3), (1, 4)] {
            lanes.add(offset, Message { partition: Some(number), offset, ..Message::default() });
        }
        assert_eq!(lanes.earliest(false), None);
        lanes.note(&[(partition(2), Event::Drained)]);
        assert_eq!(std::iter::from_fn(|| Some(lanes.earliest(false)?.offset)).collect::<Vec<_>>(), [1, 3, 4]);
        assert_eq!(lanes.earliest(true).unwrap().offset, 5);
    }
}
