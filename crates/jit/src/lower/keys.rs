//! Equality, hashing and table look-ups, inline for numbers, short strings and tuples of them.
//!
//! These must agree with `Ref::equals`, `hash::mix` and `Table` in `splume_value`.

use super::emit::{FloatCC, IntCC};
use super::ownership::Val;
use super::{Lower, is_wide, split};
use cranelift_codegen::ir::types::{F32, F64, I8, I32, I64};
use cranelift_codegen::ir::{Block, InstBuilder, MemFlagsData, Value};
use cranelift_frontend::Variable;
use splume_ir::Access;
use splume_types::{Repr, Type};
use splume_value::ahead::{Ahead, Shape};
use splume_value::runtime::{self, Table};
use splume_value::{Context, Equality, Str, hash};

/// The bytes in an entry that is added with no call.
const LARGEST_INLINE: usize = 96;

/// Where a key was last found in a table with such entries. The table may have changed since, or be another one, so
/// the next look-up checks it; which is still less work than probing, and has no branch that is hard to predict.
pub(super) struct Hint {
    entry: Type,
    key: Vec<Value>,
    position: Variable,
}

impl Lower<'_, '_> {
    pub(super) fn equal(&mut self, ty: Type, a: &[Value], b: &[Value]) -> Value {
        match ty.repr() {
            Repr::Int { .. } => self.b.ins().icmp(IntCC::Equal, a[0], b[0]),
            Repr::Float { .. } => self.b.ins().fcmp(FloatCC::Equal, a[0], b[0]),
            Repr::Str if self.is_short_constant(a) || self.is_short_constant(b) => self.same_words(a, b),
            _ => {
                let (different, done) = (self.b.create_block(), self.block_with([I8]));
                self.unless_equal(ty, a, b, Equality::Operator, different);
                let yes = self.truth(true);
                self.jump(done, &[yes]);
                self.enter(different);
                let no = self.truth(false);
                self.jump(done, &[no]);
                self.enter(done)[0]
            }
        }
    }

    fn is_short_constant(&self, string: &[Value]) -> bool {
        self.known(string[1]).is_some_and(|second| second as u64 & Str::FLAGS == 0)
    }

    fn same_words(&mut self, a: &[Value], b: &[Value]) -> Value {
        let (first, second) = (self.b.ins().bxor(a[0], b[0]), self.b.ins().bxor(a[1], b[1]));
        let either = self.b.ins().bor(first, second);
        self.b.ins().icmp_imm_s(IntCC::Equal, either, 0)
    }

    /// Goes on only if two values are equal, and otherwise jumps to `different`.
    fn unless_equal(&mut self, ty: Type, a: &[Value], b: &[Value], how: Equality, different: Block) {
        let same = match (ty.repr(), Equality::fields(ty).filter(|_| !is_wide(ty))) {
            (_, Some(fields)) => {
                let pairs = split(ty, a).zip(split(ty, b)).take(fields.len());
                return pairs.for_each(|((ty, a), (_, b))| self.unless_equal(ty, a, b, how, different));
            }
            (Repr::Float { .. }, _) if how == Equality::Key => {
                let (a, b) = (self.key_bits(a[0]), self.key_bits(b[0]));
                self.b.ins().icmp(IntCC::Equal, a, b)
            }
            (Repr::Int { .. } | Repr::Float { .. }, _) => self.equal(ty, a, b),
            (Repr::Str, _) => {
                let (same, unlike, long) = (self.b.create_block(), self.b.create_block(), self.cold_block());
                let same_words = self.same_words(a, b);
                self.branch(same_words, (same, &[]), (unlike, &[]));
                self.enter(unlike);
                let is_long = self.flagged(a[1], Str::FLAGS);
                self.branch(is_long, (long, &[]), (different, &[]));
                self.enter(long);
                let same_bytes = self.runtime_flag(runtime::strings_equal as _, &[a, b].concat());
                self.branch(same_bytes, (same, &[]), (different, &[]));
                self.enter(same);
                return;
            }
            _ => {
                let used = &mut 0;
                let arguments =
                    [self.type_address(ty), self.spill(used, ty, a), self.spill(used, ty, b), self.word(how as usize)];
                self.runtime_flag(runtime::equal as _, &arguments)
            }
        };
        self.unless(same, different, &[]);
    }

    /// A float's bits as a `float64`, with the two zeros made one.
    fn key_bits(&mut self, mut x: Value) -> Value {
        if self.b.func.dfg.value_type(x) == F32 {
            x = self.b.ins().fpromote(F64, x);
        }
        let zero = self.b.ins().f64const(0.0);
        let sum = self.b.ins().fadd(x, zero);
        self.b.ins().bitcast(I64, MemFlagsData::new(), sum)
    }

    fn fold(&mut self, a: Value, b: Value) -> Value {
        let (low, high) = (self.b.ins().imul(a, b), self.b.ins().umulhi(a, b));
        self.b.ins().bxor(low, high)
    }

    fn mix(&mut self, hash: Value, ty: Type, leaves: &[Value]) -> Value {
        let multiplier = self.int(I64, hash::MULTIPLIER as i64);
        let word = match (ty.repr(), Equality::fields(ty).filter(|_| !is_wide(ty))) {
            (_, Some(fields)) => {
                return split(ty, leaves).take(fields.len()).fold(hash, |hash, (ty, own)| self.mix(hash, ty, own));
            }
            (Repr::Int { signed, .. }, _) => self.resize(leaves[0], I64, *signed),
            (Repr::Float { .. }, _) => self.key_bits(leaves[0]),
            (Repr::Str, _) => {
                let (first, second) = (self.b.ins().bxor(hash, leaves[0]), self.b.ins().bxor(multiplier, leaves[1]));
                let (short, is_long) = (self.fold(first, second), self.flagged(leaves[1], Str::FLAGS));
                let long =
                    |this: &mut Self| vec![this.runtime_word(runtime::hash_string as _, &[hash, leaves[0], leaves[1]])];
                return self.patch(is_long, &[short], long)[0];
            }
            _ => {
                let arguments = [hash, self.type_address(ty), self.spill(&mut 0, ty, leaves)];
                return self.runtime_word(runtime::hash_value as _, &arguments);
            }
        };
        let mixed = self.b.ins().bxor(hash, word);
        self.fold(mixed, multiplier)
    }

    /// The 32-bit hash of a key.
    pub(super) fn hash(&mut self, seed: u64, key: &Val) -> Value {
        let seed = self.int(I64, seed as i64);
        let mixed = self.mix(seed, key.ty, &key.leaves);
        let spread = self.b.ins().imul_imm_s(mixed, hash::MULTIPLIER as i64);
        let high = self.b.ins().ushr_imm_u(spread, 32);
        self.b.ins().ireduce(I32, high)
    }

    /// Goes on with the position and the address of a key's entry, or jumps to `missing` with the address of the free slot
    /// that it would take. The table is not null.
    fn probe(&mut self, table: Value, entry: Type, key: &Val, hash: Value, missing: Block) -> (Value, Value) {
        let (slots, mask) = (self.load(I64, table, Table::SLOTS as i32), self.load(I32, table, Table::MASK as i32));
        let (head, next) = (self.block_with([I32]), self.b.create_block());
        self.jump(head, &[hash]);
        let at = self.b.block_params(head)[0];
        self.b.switch_to_block(head);
        let wrapped = self.b.ins().band(at, mask);
        let wide = self.b.ins().uextend(I64, wrapped);
        let address = self.nth(slots, wide, Type::uint32());
        let slot = self.load(I32, address, 0);
        self.unless(slot, missing, &[address]);
        let difference = self.b.ins().bxor(slot, hash);
        let same_tag = self.b.ins().icmp(IntCC::UnsignedLessThanOrEqual, difference, mask);
        self.unless(same_tag, next, &[]);
        let number = self.b.ins().band(slot, mask);
        let number = self.b.ins().uextend(I64, number);
        let (position, entries) = (self.b.ins().iadd_imm_s(number, -1), self.load(I64, table, Table::ENTRIES as i32));
        let found = self.nth(entries, position, entry);
        let held = self.load_leaves(key.ty, found, 0);
        self.unless_equal(key.ty, &key.leaves, &held, Equality::Key, next);
        let done = self.b.create_block();
        self.jump(done, &[]);
        self.enter(next);
        let following = self.b.ins().iadd_imm_s(at, 1);
        self.jump(head, &[following]);
        self.b.seal_block(head);
        self.enter(done);
        (position, found)
    }

    /// As [`Self::probe`], but it first tries any hint. Last it gives the hash, which only `missing` may use.
    fn look_up(&mut self, table: Value, entry: Type, key: &Val, missing: Block) -> (Value, Value, Value) {
        let earlier = self.hints.iter().find(|it| it.entry == entry && it.key == key.leaves).map(|it| it.position);
        let done = self.block_with([I64, I64]);
        if let Some(hint) = earlier {
            let (position, elsewhere) = (self.b.use_var(hint), self.cold_block());
            let (size, entries) =
                (self.load(I64, table, Table::LEN as i32), self.load(I64, table, Table::ENTRIES as i32));
            let within = self.b.ins().icmp(IntCC::UnsignedLessThan, position, size);
            self.unless(within, elsewhere, &[]);
            let found = self.nth(entries, position, entry);
            let held = self.load_leaves(key.ty, found, 0);
            self.unless_equal(key.ty, &key.leaves, &held, Equality::Key, elsewhere);
            self.jump(done, &[position, found]);
            self.enter(elsewhere);
        }
        let hash = self.hash(*hash::TABLE_SEED, key);
        let (position, found) = self.probe(table, entry, key, hash, missing);
        self.jump(done, &[position, found]);
        let results = self.enter(done);
        (results[0], results[1], hash)
    }

    fn leave_hint(&mut self, entry: Type, key: &Val, position: Value) {
        if !self.hints.iter().any(|it| it.entry == entry && it.key == key.leaves) {
            self.hints.push(Hint { entry, key: key.leaves.clone(), position: self.b.declare_var(I64) });
        }
        let hint = self.hints.iter().find(|it| it.entry == entry && it.key == key.leaves);
        hint.into_iter().for_each(|hint| self.b.def_var(hint.position, position));
    }

    /// Lowers code that may not run, whose look-ups are therefore no help after it.
    pub(super) fn aside<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        let hints = self.hints.len();
        let result = body(self);
        self.hints.truncate(hints);
        result
    }

    pub(super) fn find(&mut self, table: &Val, key: &Val) -> Value {
        let Repr::Table(entry) = *table.ty.repr() else { unreachable!("only tables have keys") };
        let (missing, done) = (self.block_with([I64]), self.block_with([I64]));
        self.unless(table.leaves[0], missing, &table.leaves);
        let (position, ..) = self.look_up(table.leaves[0], entry, key, missing);
        self.jump(done, &[position]);
        self.enter(missing);
        let none = self.int(I64, -1);
        self.jump(done, &[none]);
        let position = self.enter(done)[0];
        self.leave_hint(entry, key, position);
        position
    }

    /// Adds a note to [`Ahead`]. No branch depends on whether it `is_wanted`.
    pub(super) fn touch(&mut self, table: &Val, key: &Val, is_wanted: Value) {
        let Repr::Table(entry) = *table.ty.repr() else { unreachable!("only tables have keys") };
        let (size, table, shape) = (self.size_of(table), table.leaves[0], Shape::of(entry));
        let is_large = self.b.ins().icmp_imm_u(IntCC::UnsignedGreaterThan, size, shape.fewest_entries() as i64);
        self.when(is_large, |this| {
            let (hash, count) = (this.hash(*hash::TABLE_SEED, key), this.load(I64, this.cx, Context::AHEAD as i32));
            let place = this.b.ins().band_imm_u(count, Ahead::ROOM as i64 - 1);
            let offset = this.b.ins().imul_imm_s(place, Ahead::STRIDE as i64);
            let note = this.b.ins().iadd(this.cx, offset);
            let words = [table, this.b.ins().uextend(I64, hash), this.int(I64, shape.bits() as i64)];
            for (index, word) in words.into_iter().enumerate() {
                this.store(word, note, (Context::AHEAD + Ahead::FIRST + 8 * index) as i32);
            }
            let step = this.b.ins().uextend(I64, is_wanted);
            let count = this.b.ins().iadd(count, step);
            this.store(count, this.cx, Context::AHEAD as i32);
        });
    }

    /// Adds an entry of zeros as `Table::append` does, after `size` others, and gives its address.
    fn append(&mut self, table: Value, entry: Type, hash: Value, slot: Value, size: Value) -> Value {
        let (full, done) = (self.cold_block(), self.block_with([I64]));
        self.b.set_cold_block(done);
        if entry.size() <= LARGEST_INLINE && entry.size().is_multiple_of(8) {
            let room = self.load(I64, table, Table::ROOM as i32);
            let has_room = self.b.ins().icmp(IntCC::UnsignedLessThan, size, room);
            self.unless(has_room, full, &[]);
            let [hashes, entries] = [Table::HASHES, Table::ENTRIES].map(|at| self.load(I64, table, at as i32));
            let (mask, number) = (self.load(I32, table, Table::MASK as i32), self.b.ins().iadd_imm_s(size, 1));
            let (tag, low) = (self.b.ins().band_not(hash, mask), self.b.ins().ireduce(I32, number));
            let (link, place) = (self.b.ins().bor(tag, low), self.nth(hashes, size, Type::uint32()));
            self.store(link, slot, 0);
            self.store(hash, place, 0);
            self.store(number, table, Table::LEN as i32);
            let (added, zero) = (self.nth(entries, size, entry), self.int(I64, 0));
            (0..entry.size()).step_by(8).for_each(|at| self.store(zero, added, at as i32));
            self.jump(done, &[added]);
        } else {
            self.jump(full, &[]);
        }
        self.enter(full);
        let entry = self.type_address(entry);
        let added = self.runtime_word(runtime::append_entry as _, &[entry, table, hash]);
        self.jump(done, &[added]);
        self.enter(done)[0]
    }

    /// The address of a key's entry.
    pub(super) fn entry(&mut self, table: Value, entry: Type, key: Val, access: Access, may_be_null: bool) -> Value {
        let (missing, done) = (self.block_with([I64]), self.block_with([I64, I64]));
        self.b.set_cold_block(missing);
        if may_be_null {
            self.unless(table, missing, &[table]);
        }
        let (position, found, hash) = self.look_up(table, entry, &key, missing);
        self.jump(done, &[position, found]);
        let slot = self.enter(missing)[0];
        if access == Access::Insert {
            let last = self.load(I64, table, Table::LEN as i32);
            let added = self.append(table, entry, hash, slot, last);
            let kept = self.take_for(key.lent(), true);
            self.store_leaves(key.ty, &kept, added, 0);
            self.jump(done, &[last, added]);
        } else {
            let arguments = [self.cx, self.type_address(key.ty), self.spill(&mut 0, key.ty, &key.leaves)];
            self.runtime(runtime::key_fault as _, &arguments);
            self.fail();
        }
        let results = self.enter(done);
        self.leave_hint(entry, &key, results[0]);
        results[1]
    }
}
