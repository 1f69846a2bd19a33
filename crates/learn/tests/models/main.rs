//! Models that scikit-learn exported, against its own answers. `export.py` writes both.

use serde_json::Value;
use splume_learn::{Imported, Inputs, Prediction};
use std::path::{Path, PathBuf};

fn exported(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/models/exported").join(name)
}

fn lines(name: &str) -> Vec<Value> {
    std::fs::read_to_string(exported(name)).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn files(answer: &Value) -> impl Iterator<Item = &str> {
    answer["files"].as_array().unwrap().iter().map(|file| file.as_str().unwrap())
}

fn columns(model: &Imported, row: &Value) -> Vec<f64> {
    let cell =
        |name: &str| row[name].as_str().map_or(row[name].as_f64().unwrap_or(0.0), |text| model.symbol(text.as_bytes()));
    match model.inputs() {
        Inputs::Named(fields) => fields.iter().map(|field| cell(&field.name)).collect(),
        Inputs::Columns(width) => ["a", "b", "c"].into_iter().cycle().take(width.unwrap()).map(cell).collect(),
    }
}

/// ONNX keeps its weights in 32 bits.
fn is_near(found: f64, expected: &Value) -> bool {
    expected.as_f64().is_some_and(|expected| (found - expected).abs() <= 1e-4 * expected.abs().max(1.0))
}

#[test]
fn each_scores_as_it_does_in_scikit_learn() {
    let (rows, answers) = (lines("rows.jsonl"), lines("answers.jsonl"));
    assert!(rows.len() > 10 && answers.len() > 30);
    for (answer, file) in answers.iter().flat_map(|answer| files(answer).map(move |file| (answer, file))) {
        let mut model = Imported::open(&exported(file)).unwrap();
        for (at, row) in rows.iter().enumerate() {
            let (found, expected) = (model.score(&columns(&model, row)).unwrap(), &answer["predictions"][at]);
            match model.prediction() {
                Prediction::Text => assert_eq!(model.text(found), expected.as_str(), "{file}, row {at}"),
                Prediction::Number => assert!(is_near(found, expected), "{file}, row {at}: {found} for {expected}"),
            }
            for (position, class) in answer["classes"].as_array().into_iter().flatten().enumerate() {
                let found = model.probabilities()[model.classes().iter().position(|own| own == class).expect(file)];
                assert!(
                    is_near(found, &answer["probabilities"][at][position]),
                    "{file}, row {at}: {found} for {class}"
                );
            }
        }
    }
}

#[test]
fn a_damaged_file_is_refused_or_scores() {
    let (mut random, row, mut refused) = (fastrand::Rng::with_seed(1), &lines("rows.jsonl")[0], 0);
    for file in lines("answers.jsonl").iter().flat_map(files) {
        let whole = std::fs::read(exported(file)).unwrap();
        for round in 0..40 {
            let (mut bytes, at) = (whole.clone(), random.usize(..whole.len()));
            match round % 3 {
                0 => bytes[at] = random.u8(..),
                1 => bytes[at] = whole[random.usize(..whole.len())],
                _ => drop(bytes.drain(at..whole.len().min(at + random.usize(1..40)))),
            }
            match Imported::read(file, &bytes) {
                Ok(mut model) => _ = model.score(&columns(&model, row)),
                Err(error) => refused += usize::from(error.message.starts_with(file)),
            }
        }
    }
    assert!(refused > 500, "{refused}");
}

#[test]
fn a_class_whose_probability_is_no_number_is_no_answer() {
    assert_eq!(Imported::open(&exported("logistic-grade.onnx")).unwrap().score(&[f64::INFINITY, 2.0, 3.0]), None);
}

#[test]
fn an_output_that_transforms_the_prediction_is_refused() {
    let output = r#"</MiningSchema><Output><OutputField name="e" feature="transformedValue"/></Output>"#;
    let text = std::fs::read_to_string(exported("linear.pmml")).unwrap().replacen("</MiningSchema>", output, 1);
    assert!(Imported::read("m", text.as_bytes()).is_err_and(|error| error.message.contains("transformedValue")));
}
