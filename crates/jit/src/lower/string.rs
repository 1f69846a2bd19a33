//! The instructions that look inside strings.

use super::Lower;
use super::emit::IntCC;
use cranelift_codegen::ir::types::{I8X16, I32, I64, I64X2};
use cranelift_codegen::ir::{Block, Endianness, InstBuilder, MemFlagsData, Value};
use splume_types::Type;
use splume_value::{Str, runtime};

impl Lower<'_, '_> {
    pub(super) fn string_size(&mut self, second: Value) -> Value {
        let (is_long, short) = (self.flagged(second, Str::FLAGS), self.b.ins().ushr_imm_u(second, 56));
        let long = self.b.ins().band_imm_u(second, !Str::FLAGS as i64);
        self.b.ins().select(is_long, long, short)
    }

    pub(super) fn head(&mut self, string: &[Value]) -> Value {
        let is_long = self.flagged(string[1], Str::FLAGS);
        self.patch(is_long, &string[..1], |this| vec![this.load(I64, string[0], 0)])[0]
    }

    /// Whether `width` bytes can be loaded from offset `at` of a string. The bound is the same for every offset, so
    /// a loop computes it once.
    fn can_load(&mut self, string: &[Value], at: Value, width: i64) -> Value {
        let (is_long, none) = (self.flagged(string[1], Str::FLAGS), self.word(0));
        let length = self.b.ins().band_imm_u(string[1], !Str::FLAGS as i64);
        let starts = self.b.ins().iadd_imm_s(length, 1 - width);
        let bound = self.b.ins().select(is_long, starts, none);
        self.b.ins().icmp(IntCC::UnsignedLessThan, at, bound)
    }

    /// A part of a string. It is built in place if it is short, even from the last bytes of the whole.
    pub(super) fn borrow(&mut self, string: &[Value], from: Value, to: Value) -> Vec<Value> {
        let (near_end, cold, done) = (self.b.create_block(), self.cold_block(), self.block_with([I64, I64]));
        self.inner_part(string, from, to, [done, near_end, cold]);

        self.enter(near_end);
        let size = self.string_size(string[1]);
        for (low, high) in [(from, to), (to, size)] {
            let in_order = self.b.ins().icmp(IntCC::UnsignedLessThanOrEqual, low, high);
            self.unless(in_order, cold, &[]);
        }
        let (is_long, tail) = (self.flagged(string[1], Str::FLAGS), self.block_with([I64, I64, I64]));
        self.unless(is_long, tail, &[string[0], string[1], from]);
        let start = self.b.ins().iadd_imm_s(size, -16);
        let (address, skip) = (self.b.ins().iadd(string[0], start), self.b.ins().isub(from, start));
        let words = [self.load(I64, address, 0), self.load(I64, address, 8), skip];
        self.jump(tail, &words);
        let words = self.enter(tail);
        let (both, bits) = (self.b.ins().iconcat(words[0], words[1]), self.b.ins().ishl_imm_u(words[2], 3));
        let shifted = self.b.ins().ushr(both, bits);
        let (words, length) = (self.b.ins().isplit(shifted), self.b.ins().isub(to, from));
        let short = self.short_string(words.into(), length);
        self.jump(done, &short);
        self.other_part(string, from, to, cold, done)
    }

    /// See `scan::cells`.
    pub(super) fn cell(&mut self, text: &[Value], cell: Value) -> Vec<Value> {
        let (cold, done) = (self.cold_block(), self.block_with([I64, I64]));
        let is_span = self.b.ins().icmp_imm_s(IntCC::SignedGreaterThanOrEqual, cell, 0);
        let (span, held) = (self.b.create_block(), self.b.create_block());
        self.branch(is_span, (span, &[]), (held, &[]));
        self.enter(held);
        let words = [(1 << 56) - 1, 7 << 56].map(|bits| self.b.ins().band_imm_u(cell, bits));
        self.uncounted.push(words[1]);
        self.jump(done, &words);
        self.enter(span);
        let (from, to) = (self.b.ins().band_imm_u(cell, 0xff_ffff), self.b.ins().ushr_imm_u(cell, 24));
        self.inner_part(text, from, to, [done, cold, cold]);
        self.other_part(text, from, to, cold, done)
    }

    /// The first `length` of sixteen bytes.
    fn short_string(&mut self, words: [Value; 2], length: Value) -> [Value; 2] {
        let masks = self.word(runtime::MASKS.as_ptr().expose_provenance());
        let mask = self.nth(masks, length, Type::rstring());
        let [first, second] = [0, 1].map(|index| {
            let kept = self.load(I64, mask, 8 * index as i32);
            self.b.ins().band(words[index], kept)
        });
        let tag = self.b.ins().ishl_imm_u(length, 56);
        [first, self.b.ins().bor(second, tag)]
    }

    /// Jumps to `done` with a part from whose start sixteen bytes can be loaded.
    fn inner_part(&mut self, string: &[Value], from: Value, to: Value, [done, near_end, wrong]: [Block; 3]) {
        let (short, long) = (self.b.create_block(), self.b.create_block());
        let within = self.can_load(string, from, 16);
        self.unless(within, near_end, &[]);
        let (address, length) = (self.b.ins().iadd(string[0], from), self.b.ins().isub(to, from));
        let fits = self.b.ins().icmp_imm_u(IntCC::UnsignedLessThanOrEqual, length, Str::INLINE as i64);
        self.branch(fits, (short, &[]), (long, &[]));

        self.enter(short);
        let words = [0, 8].map(|offset| self.load(I64, address, offset));
        let words = self.short_string(words, length);
        self.jump(done, &words);

        self.enter(long);
        let size = self.b.ins().band_imm_u(string[1], !Str::FLAGS as i64);
        let room = self.b.ins().isub(size, from);
        let within = self.b.ins().icmp(IntCC::UnsignedLessThanOrEqual, length, room);
        let second = self.b.ins().bor_imm_u(length, Str::BORROWED as i64);
        self.branch(within, (done, &[address, second]), (wrong, &[]));
    }

    /// Fills `cold` with the general way, and goes on in `done`.
    fn other_part(&mut self, string: &[Value], from: Value, to: Value, cold: Block, done: Block) -> Vec<Value> {
        self.enter(cold);
        let words = self.runtime_values(runtime::borrow_part as _, &[string[0], string[1], from, to], &[I64, I64]);
        self.jump(done, &words);
        let words = self.enter(done);
        self.uncounted.push(words[1]);
        words
    }

    pub(super) fn matches(&mut self, string: &[Value], byte: Value) -> Value {
        let (long, short, done) = (self.b.create_block(), self.b.create_block(), self.block_with([I64]));
        let is_long = self.flagged(string[1], Str::FLAGS);
        self.branch(is_long, (long, &[]), (short, &[]));

        // Where the string is too short for four blocks, its last sixteen bytes are looked at again.
        self.enter(long);
        let (size, mut bits) = (self.b.ins().band_imm_u(string[1], !Str::FLAGS as i64), self.word(0));
        let last = self.b.ins().iadd_imm_s(size, -16);
        for block in 0..4 {
            let start = self.word(16 * block);
            let start = if block == 0 { start } else { self.b.ins().umin(start, last) };
            let address = self.b.ins().iadd(string[0], start);
            let bytes = self.load(I8X16, address, 0);
            let hits = self.hits(bytes, byte);
            let hits = self.b.ins().ishl(hits, start);
            bits = self.b.ins().bor(bits, hits);
        }
        self.jump(done, &[bits]);

        self.enter(short);
        let words = self.b.ins().scalar_to_vector(I64X2, string[0]);
        let words = self.b.ins().insertlane(words, string[1], 1);
        let bytes = self.b.ins().bitcast(I8X16, MemFlagsData::new().with_endianness(Endianness::Little), words);
        let (hits, size, all) = (self.hits(bytes, byte), self.b.ins().ushr_imm_u(string[1], 56), self.int(I64, -1));
        let past_end = self.b.ins().ishl(all, size);
        let bits = self.b.ins().band_not(hits, past_end);
        self.jump(done, &[bits]);
        self.enter(done)[0]
    }

    fn hits(&mut self, bytes: Value, byte: Value) -> Value {
        let wanted = self.b.ins().splat(I8X16, byte);
        let same = self.b.ins().icmp(IntCC::Equal, bytes, wanted);
        let bits = self.b.ins().vhigh_bits(I32, same);
        self.b.ins().uextend(I64, bits)
    }
}
