//! The dropping policies of a threaded port.
//!
//! Tuples come in batches, so a queue is longer than its size whenever one arrives. It counts as full only once the
//! consumer has fallen behind: when tuples have waited longer than they would for a consumer that keeps up.

use super::Task;
use crate::batch::{Batch, Builder, End};
use splume_ir::{Congestion, Signal};
use splume_plan::Inlet;
use splume_value::Host;
use splume_value::introspection::{PortId, Side};
use std::collections::VecDeque;

/// How long tuples may wait, in seconds, before their queue is cut to its size.
pub(super) const PATIENCE: f64 = 0.02;

pub(super) fn sheds(inlet: &Inlet) -> bool {
    inlet.signal == Signal::Tuple && inlet.queue.is_some_and(|queue| queue.congestion != Congestion::Wait)
}

impl Task {
    /// Cuts the tuples before any barrier down to the sizes of their queues, leaving out the first `skip` bytes of rows.
    pub(super) fn shed(&self, batches: &mut VecDeque<Batch>, skip: usize) {
        let (inlets, count) = (&self.region().inlets, batches.iter().take_while(|batch| !batch.is_barrier()).count());
        let taken: Vec<_> = batches.drain(..count).collect();
        let rows = || {
            taken.iter().enumerate().flat_map(|(index, batch)| {
                batch.rows_from(if index == 0 { skip } else { 0 }, inlets).map(move |row| (batch, row))
            })
        };
        let (mut total, mut seen, kept) = (vec![0; inlets.len()], vec![0; inlets.len()], Builder::default());
        rows().for_each(|(_, row)| total[row.index] += 1);
        for (batch, row) in rows() {
            seen[row.index] += 1;
            let stays = row.inlet.queue.filter(|_| sheds(row.inlet)).is_none_or(|queue| match queue.congestion {
                Congestion::DropFirst => total[row.index] - seen[row.index] < queue.size,
                _ => seen[row.index] <= queue.size,
            });
            if stays {
                // The row is built anew, so that the long strings and collections of dropped ones are not kept.
                let ty = self.payload_type(row.inlet);
                let value = splume_value::Owned::new(ty, &crate::checkpoint::from_row(ty, row.bytes, &batch.side));
                let mut room = kept.add(row.index, 0, row.inlet.size);
                kept.attach(|side| crate::checkpoint::to_row(value.get(), &mut room, side));
            }
        }
        for (inlet, total) in inlets.iter().zip(total).filter(|(inlet, _)| sheds(inlet)) {
            if let Some(dropped @ 1..) = inlet.queue.map(|queue| total.saturating_sub(queue.size)) {
                let port = PortId { operator: inlet.node.0, side: Side::Input, index: inlet.port as u32 };
                self.tally(port, |port| port.dropped += i64::from(dropped));
                self.warn(
                    inlet.node.0,
                    &format!("the queue of port {} is full, and dropped {dropped} tuples", inlet.port),
                );
            }
        }
        batches.push_front(Batch::of(&kept, 0, End::Nothing));
    }
}
