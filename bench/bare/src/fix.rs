//! FIX has no client, so these loops are written for one kind of message. They check and write lengths and checksums.

use super::Outcome;
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};

fn sum(bytes: &[u8]) -> u8 {
    bytes.iter().fold(0, |sum, byte| sum.wrapping_add(*byte))
}

pub fn write(file: File, rows: impl Iterator<Item = (usize, String)>) -> Outcome {
    let (mut out, mut body, mut message) = (BufWriter::new(file), Vec::new(), Vec::new());
    for (n, name) in rows {
        body.clear();
        message.clear();
        write!(body, "34={n}\x0155={name}\x01")?;
        write!(message, "8=FIX.4.4\x019={}\x01", body.len())?;
        message.extend(&body);
        out.write_all(&message)?;
        write!(out, "10={:03}\x01", sum(&message))?;
    }
    Ok(out.flush()?)
}

pub fn read(file: File, count: usize) -> Outcome {
    let (mut input, mut field) = (BufReader::new(file), Vec::new());
    for _ in 0..count {
        let (mut row, mut total, mut left) = ((0u64, String::new()), 0u8, 0usize);
        loop {
            field.clear();
            input.read_until(1, &mut field)?;
            let (tag, value) = str::from_utf8(&field)?.trim_end_matches('\x01').split_once('=').ok_or("no field")?;
            match tag.parse()? {
                10 if value.parse() == Ok(total) && left == 0 => break,
                10 => return Err("a message is damaged".into()),
                9 => left = value.parse::<usize>()? + field.len(),
                34 => row.0 = value.parse()?,
                55 => row.1 = value.into(),
                _ => {}
            }
            (total, left) = (total.wrapping_add(sum(&field)), left.saturating_sub(field.len()));
        }
        std::hint::black_box(row);
    }
    Ok(())
}
