//! The hash of a value. Generated code computes the same function inline for numbers, short strings and tuples.

use crate::{Decimal, Equality, Ref, Str};
use splume_types::{Class, Repr};
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

/// Its top byte is over 15, so the second word of a short string cannot cancel it.
pub const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

/// Routes keys to channels and workers. Checkpoints depend on it, so neither it nor the function may change.
pub const ROUTING_SEED: u64 = 0x243f_6a88_85a3_08d3;

/// Differs in each process, so that no input can be made to collide. Nothing a program sees depends on it.
pub static TABLE_SEED: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(0));

fn fold(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}

pub(crate) fn string(hash: u64, text: &Str) -> u64 {
    let [first, second] = text.words();
    if text.is_inline() {
        fold(hash ^ first, MULTIPLIER ^ second)
    } else {
        xxhash_rust::xxh3::xxh3_64_with_seed(text, hash)
    }
}

/// Mixes a value into `hash`.
pub fn mix(hash: u64, value: Ref) -> u64 {
    let word = |word: u64| fold(hash ^ word, MULTIPLIER);
    match value.ty().repr() {
        Repr::Int { .. } => word(value.int() as u64),
        Repr::Float { .. } => word((value.float() + 0.0).to_bits()),
        Repr::Str => string(hash, value.str()),
        Repr::List(_) => value.elements().fold(word(value.elements().len() as u64), mix),
        Repr::Table(_) => word(value.elements().fold(0, |sum, entry| sum.wrapping_add(mix(hash, entry)))),
        Repr::Struct(_) if value.ty().is(Class::Decimal) => {
            let key = Decimal::of(value).key();
            fold(word(key as u64) ^ (key >> 64) as u64, MULTIPLIER)
        }
        Repr::Struct(_) | Repr::Handle => {
            value.fields().take(Equality::fields(value.ty()).map_or(0, <[_]>::len)).fold(hash, mix)
        }
    }
}

/// The last step, which spreads keys that count up in steps over the low bits.
pub fn finish(hash: u64) -> u32 {
    (hash.wrapping_mul(MULTIPLIER) >> 32) as u32
}

pub(crate) fn table_hash(key: Ref) -> u32 {
    finish(mix(*TABLE_SEED, key))
}

pub fn routing_hash(key: Ref) -> u32 {
    finish(mix(ROUTING_SEED, key))
}
