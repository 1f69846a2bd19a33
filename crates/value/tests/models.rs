//! Tables and the binary encoding, against plain vectors, on seeded random operations.

use fastrand::Rng;
use splume_types::{Repr, Type};
use splume_value::{Owned, Value, binary};

fn random(rng: &mut Rng, ty: Type, spread: u32) -> Value {
    match *ty.repr() {
        Repr::Int { .. } => Value::wrapped(i64::from(rng.u32(..spread)).wrapping_mul(-0x0101_0101_0101_0101), ty),
        Repr::Float { .. } => Value::Float(f64::from(rng.u32(..spread)) / 4.0),
        Repr::Str => {
            let number = rng.u32(..spread);
            Value::Str(number.to_string().repeat(number as usize % 70).into())
        }
        Repr::List(element) => Value::List((0..rng.u32(..4)).map(|_| random(rng, element, spread)).collect()),
        Repr::Table(entry) => {
            let mut entries: Vec<(Value, Value)> = Vec::new();
            for _ in 0..rng.u32(..4) {
                let [key, value] = [0, 1].map(|index| random(rng, entry.fields()[index].ty, spread));
                if entries.iter().all(|(held, _)| *held != key) {
                    entries.push((key, value));
                }
            }
            Value::Table(entries)
        }
        _ => Value::Struct(ty.fields().iter().map(|field| random(rng, field.ty, spread)).collect()),
    }
}

#[test]
fn a_table_is_a_vector_whose_last_entry_fills_a_gap() {
    let (text, pair) = (Type::rstring(), Type::tuple([("id", Type::uint8()), ("name", Type::rstring())]));
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        let key_type = [Type::int64(), text, pair, Type::list(Type::int16()), Type::float32()][seed as usize % 5];
        let (spread, inserts_in_100) = (rng.u32(2..300), rng.u32(30..90));
        let (mut table, mut model) = (Owned::default_of(Type::map(key_type, text)), Vec::<(Value, Value)>::new());
        let mut copies = Vec::new();
        for _ in 0..600 {
            let key = random(rng, key_type, spread);
            let (position, stored) = (model.iter().position(|(held, _)| *held == key), Owned::new(key_type, &key));
            let found = table.get().find(stored.get()).map(|entry| Value::from(entry.field(1)));
            assert_eq!(found, position.map(|at| model[at].1.clone()), "seed {seed}");
            if rng.u32(..100) < inserts_in_100 {
                let value = random(rng, text, 40);
                table.get_mut().entry(stored.get()).set(&value);
                match position {
                    Some(at) => model[at].1 = value,
                    None => model.push((key, value)),
                }
            } else if let Some(at) = rng.choice(0..model.len()) {
                table.get_mut().remove_entry(at);
                model.swap_remove(at);
            }
            match rng.u32(..300) {
                0 => (table.get_mut().clear(), model.clear()).0,
                1..10 => copies.push((Owned::from(table.get()), model.clone())),
                _ => {}
            }
        }
        // A copy shares the table until one of the two is written to.
        for (table, model) in copies.into_iter().chain([(table, model)]) {
            assert!(model.iter().all(|(key, _)| table.get().find(Owned::new(key_type, key).get()).is_some()));
            assert_eq!(Value::from(table.get()), Value::Table(model), "seed {seed}");
        }
    }
}

fn every_shape() -> Type {
    let numbers = ["int8", "uint16", "int32", "uint64", "float32", "float64", "timestamp"];
    let numbers = Type::tuple(numbers.map(|name| (name, Type::named(name).unwrap())));
    let nested = Type::map(Type::rstring(), Type::list(Type::set(Type::int16())));
    Type::tuple([("numbers", Type::list(numbers)), ("nested", nested), ("text", Type::rstring())])
}

fn encoded(ty: Type, value: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    binary::write(Owned::new(ty, value).get(), &mut bytes);
    bytes
}

fn decoded(ty: Type, mut bytes: &[u8]) -> Option<Value> {
    let mut value = Owned::default_of(ty);
    binary::read(&mut bytes, value.get_mut())?;
    bytes.is_empty().then(|| value.get().into())
}

#[test]
fn a_value_comes_back_from_its_bytes_and_from_no_fewer() {
    for seed in 0..100 {
        let (rng, ty) = (&mut Rng::with_seed(seed), every_shape());
        let value = random(rng, ty, 1000);
        let bytes = encoded(ty, &value);
        assert_eq!(decoded(ty, &bytes), Some(value), "seed {seed}");
        assert_eq!(decoded(ty, &bytes[..rng.usize(..bytes.len())]), None, "seed {seed}");
    }
}

#[test]
fn the_encoding_stays_as_checkpoints_hold_it() {
    let ty = Type::tuple([("n", Type::int16()), ("names", Type::list(Type::rstring())), ("x", Type::float32())]);
    let value = Value::Struct(vec![Value::Int(-2), Value::List(vec!["ab".into(), "".into()]), Value::Float(1.0)]);
    assert_eq!(encoded(ty, &value), b"\xfe\xff\x02\x02ab\x00\x00\x00\x80\x3f");
}

#[test]
fn a_length_beyond_the_bytes_is_refused_before_it_is_allocated() {
    let mut bytes = Vec::new();
    binary::write_length(1 << 60, &mut bytes);
    for ty in [Type::rstring(), Type::list(Type::int64()), Type::set(Type::rstring())] {
        assert_eq!(decoded(ty, &bytes), None);
    }
}
