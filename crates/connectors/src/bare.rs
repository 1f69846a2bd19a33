//! A client in a bare loop, with no job around it. The benchmark compares the connectors with this.

use crate::Endpoint;
use crate::message::{Batch, Message, Outcome, Receipt, Trouble, fatal};
use crate::postgres::{ORDER, ROWS, WRITE, statements, values};
use splume_formats::table::Form;
use splume_types::Type;
use splume_value::{Owned, Value};

fn plainly(work: impl FnOnce() -> Outcome) -> Result<(), String> {
    work().map_err(|(Trouble::Fatal(cause) | Trouble::Passing(cause))| cause)
}

pub fn read(mut endpoint: Endpoint, count: usize) -> Result<(), String> {
    if let Some(rows) =
        endpoint.text("table").map(|it| statements::rows(it, [("n", false), ("name", true)].into_iter()))
    {
        endpoint.set(ROWS, rows);
        endpoint.set(ORDER, statements::order(None));
    }
    endpoint.set("operator", "bare");
    plainly(|| {
        let Some(side) = &endpoint.system.source else { return fatal("it is no source") };
        let (mut source, mut left) = ((side.open)(&endpoint, &Default::default(), &Default::default())?, count);
        while left > 0 {
            let mut batch = Batch::default();
            source.receive(&mut batch)?;
            if !batch.messages.is_empty() {
                source.acknowledge(&Receipt { count: batch.messages.len() as u64, ..Receipt::default() })?;
            }
            left = left.saturating_sub(batch.messages.len());
        }
        Ok(())
    })
}

/// Each row has the columns `n` and `name`.
pub fn write(mut endpoint: Endpoint, mut rows: impl Iterator<Item = (usize, String)>) -> Result<(), String> {
    let table = endpoint.text("table").map(|table| statements::insert(table, &["n", "name"], &[]));
    table.iter().for_each(|statement| endpoint.set(WRITE, statement));
    let topic = if table.is_some() { WRITE } else { endpoint.text(endpoint.system.subject).unwrap_or_default() };
    let message = |(n, name): (usize, String)| {
        let bound = || {
            let values = [n.to_string(), name.clone()].map(|it| Owned::new(Type::rstring(), &Value::from(&*it)));
            values::bind(values.iter().map(|it| (&Form::Plain, it.get())))
        };
        let value = if table.is_some() { bound() } else { format!(r#"{{"n":{n},"name":"{name}"}}"#).into() };
        Message { topic: topic.into(), value: Some(value), ..Message::default() }
    };
    plainly(|| {
        let Some(side) = &endpoint.system.sink else { return fatal("it is no sink") };
        let mut sink = (side.open)(&endpoint, &Default::default())?;
        loop {
            match &rows.by_ref().take(sink.appetite()).map(message).collect::<Vec<_>>()[..] {
                [] => return Ok(()),
                messages => sink.send(&messages.iter().collect::<Vec<_>>(), None)?,
            }
        }
    })
}
