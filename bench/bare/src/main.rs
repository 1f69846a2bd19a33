//! `splume-bare read|write PLACE COUNT` moves rows with a client alone. `splume-bare serve` has a mock Kafka and an HTTP server.

mod fix;
mod http;

use apache_avro::types::Value;
use parquet::data_type::{ByteArray, ByteArrayType, Int64Type};
use parquet::file::properties::WriterProperties;
use parquet::file::{reader::SerializedFileReader, writer::SerializedFileWriter};
use splume_connectors::{Endpoint, bare};
use splume_s3::Object;
use std::error::Error;
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Seek, Write};

type Outcome = Result<(), Box<dyn Error>>;

fn name(n: usize) -> String {
    format!("sensor{}", n % 1000)
}

fn write_avro(file: File, count: usize) -> Outcome {
    let fields = r#"[{"name": "n", "type": "long"}, {"name": "name", "type": "string"}]"#;
    let schema =
        apache_avro::Schema::parse_str(&format!(r#"{{"type": "record", "name": "Row", "fields": {fields}}}"#))?;
    let mut writer = apache_avro::Writer::with_codec(&schema, BufWriter::new(file), apache_avro::Codec::Snappy)?;
    for n in 0..count {
        let row = Value::Record(vec![("n".into(), Value::Long(n as i64)), ("name".into(), Value::String(name(n)))]);
        writer.append_value_ref(&row)?;
    }
    Ok(writer.into_inner().map(drop)?)
}

fn write_parquet(file: File, count: usize) -> Outcome {
    let schema =
        parquet::schema::parser::parse_message_type("message m { required int64 n; required binary name (STRING); }")?;
    let properties = WriterProperties::builder().set_compression(parquet::basic::Compression::SNAPPY).build();
    let mut writer = SerializedFileWriter::new(file, schema.into(), properties.into())?;
    let (numbers, names): (Vec<_>, Vec<ByteArray>) =
        (0..count).map(|n| (n as i64, name(n).into_bytes().into())).unzip();
    let mut group = writer.next_row_group()?;
    let mut column = group.next_column()?.ok_or("no column")?;
    column.typed::<Int64Type>().write_batch(&numbers, None, None).and_then(|_| column.close())?;
    let mut column = group.next_column()?.ok_or("no column")?;
    column.typed::<ByteArrayType>().write_batch(&names, None, None).and_then(|_| column.close())?;
    Ok(group.close().and_then(|_| writer.close()).map(drop)?)
}

/// An upload must know its length, so the rows go to a file first.
fn write_object(url: &str, count: usize) -> Outcome {
    let mut rows = BufWriter::new(tempfile::tempfile()?);
    (0..count).try_for_each(|n| writeln!(rows, "{n},{}", name(n)))?;
    let mut file = rows.into_inner()?;
    file.rewind()?;
    Ok(Object::new(url.as_ref())?.replace_with(file)?)
}

fn main() -> Outcome {
    let words: Vec<_> = std::env::args().skip(1).collect();
    let [verb, place, count] = &words[..] else {
        let cluster = rdkafka::mocking::MockCluster::new(1)?;
        ["bare", "splume"].into_iter().try_for_each(|topic| cluster.create_topic(topic, 16, 1))?;
        println!("kafka://{}/TOPIC http://{}/TOPIC", cluster.bootstrap_servers(), http::serve()?);
        return Ok(std::io::stdin().read_line(&mut String::new()).map(drop)?);
    };
    let (reads, count) = (verb == "read", count.parse()?);
    match (place.rsplit('.').next(), reads) {
        (Some("avro"), true) => {
            Ok(apache_avro::Reader::new(BufReader::new(File::open(place)?))?.try_for_each(|it| it.map(drop))?)
        }
        (Some("avro"), false) => write_avro(File::create(place)?, count),
        (Some("parquet"), true) => {
            Ok(SerializedFileReader::new(File::open(place)?)?.into_iter().try_for_each(|it| it.map(drop))?)
        }
        (Some("parquet"), false) => write_parquet(File::create(place)?, count),
        (Some("fix"), true) => fix::read(File::open(place)?, count),
        (Some("fix"), false) => fix::write(File::create(place)?, (0..count).map(|n| (n, name(n)))),
        (Some("csv"), true) => {
            Ok(BufReader::new(Object::open(place.as_ref())?).lines().try_for_each(|it| it.map(drop))?)
        }
        (Some("csv"), false) => write_object(place, count),
        (_, true) => Ok(bare::read(Endpoint::of_url(place, true)?, count)?),
        (_, false) => Ok(bare::write(Endpoint::of_url(place, false)?, (0..count).map(|n| (n, name(n))))?),
    }
}
