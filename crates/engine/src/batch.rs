//! Rows on their way from one task to another: tuples and punctuation of all ports in one buffer, in order.

use crate::message::Failure;
use serde::{Deserialize, Serialize};
use splume_plan::Inlet;
pub(crate) use splume_value::outgoing::{Builder, HEADER, stride};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Batch {
    #[serde(with = "serde_bytes")]
    pub rows: Vec<u8>,
    /// The long strings and the collections that the rows refer to.
    #[serde(with = "serde_bytes")]
    pub side: Vec<u8>,
    /// Between the stages of a split: the parcel of input that these rows came of.
    pub parcel: u64,
    pub end: End,
}

/// What is complete after a batch, between the stages of a split.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) enum End {
    #[default]
    Nothing,
    /// A part of the parcel. A stateless stage ends one for all its receivers at once, so they can be merged.
    Part,
    Parcel,
    /// The stream, at this position. An error travels in order, so that the earliest is the one that ends the job.
    Failure(u32, Failure),
    /// On any link, in a batch of its own: all that belongs before this checkpoint.
    Barrier(u64),
}

pub(crate) struct Row<'a> {
    pub inlet: &'a Inlet,
    /// The inlet's number.
    pub index: usize,
    pub position: u32,
    pub bytes: &'a [u8],
    /// Where the next row starts.
    pub next: usize,
}

impl Batch {
    /// Empties the builder.
    pub(crate) fn of(builder: &Builder, parcel: u64, end: End) -> Batch {
        let (rows, side) = builder.take();
        Batch { rows, side, parcel, end }
    }

    /// What it counts for against a link's credit. Even an empty batch takes memory and time.
    pub(crate) fn weight(&self) -> usize {
        self.rows.len() + self.side.len() + 256
    }

    pub(crate) fn is_barrier(&self) -> bool {
        matches!(self.end, End::Barrier(_))
    }

    #[inline]
    pub(crate) fn rows_from<'a>(&'a self, mut at: usize, inlets: &'a [Inlet]) -> impl Iterator<Item = Row<'a>> {
        std::iter::from_fn(move || self.row(at, inlets).inspect(|row| at = row.next))
    }

    /// The row that starts at this offset, unless the batch ends there.
    #[inline]
    pub(crate) fn row<'a>(&'a self, at: usize, inlets: &'a [Inlet]) -> Option<Row<'a>> {
        let header = u64::from_le_bytes(*self.rows.get(at..)?.first_chunk()?);
        let inlet = inlets.get(header as u32 as usize)?;
        let next = at + stride(inlet.size);
        Some(Row {
            inlet,
            index: header as u32 as usize,
            position: (header >> 32) as u32,
            bytes: self.rows.get(at + HEADER..next)?,
            next,
        })
    }
}
