//! Built-in functions for generated programs: one for each way that a value crosses into Rust and back.

use splume_ir::{Expr, ExprKind};
use splume_types::Type;
use splume_value::native::{Native, Types};
use splume_value::{Fault, Mut, Owned, Ref, Str, Value, natives};

static NATIVES: &[Native] = natives! {
    "<any T> rstring describe(T value)"
    fn describe(value: Ref) -> String {
        format!("{:?}", Value::from(value))
    }

    "<any T> T copy(T value)"
    fn copy(value: Ref) -> Owned {
        value.into()
    }

    "<any T> void assignAndFail(mutable T place, T value)"
    fn assign_and_fail(place: Mut, value: Ref) -> Result<(), Fault> {
        { place }.assign(value);
        Err(Fault::new("failed after a write"))
    }

    "rstring concatenate(rstring left, rstring right)"
    fn concatenate(left: &Str, right: &Str) -> Str {
        Str::concat(left, right)
    }

    "void append(mutable rstring left, rstring right)"
    fn append(left: &mut Str, right: &[u8]) {
        left.append(right);
    }

    "<collection T> void clear(mutable T values)"
    fn clear(values: Mut) {
        { values }.clear();
    }

    "<collection T> void remove(mutable T values, int64 position)"
    fn remove(values: Mut, position: i64) {
        let (mut values, position) = (values, position as usize);
        match values.ty().repr() {
            _ if position >= values.get().elements().len() => {}
            splume_types::Repr::List(_) => values.splice(position..position + 1, 0),
            _ => values.remove_entry(position),
        }
    }
};

pub fn native(name: &str, arguments: Vec<Expr>, result: Type) -> Expr {
    let types = Types { arguments: arguments.iter().map(|argument| argument.ty).collect(), result };
    let instance = NATIVES.iter().find(|native| native.name() == name).unwrap().at(types).unwrap();
    Expr::new(ExprKind::Native(instance, arguments), result)
}
