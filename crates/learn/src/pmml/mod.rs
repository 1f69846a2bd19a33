//! PMML 4. Names are resolved when the file is read, so scoring works on one array of numbers and allocates nothing.

mod ensemble;
mod expression;
mod fields;
mod model;
mod network;
mod regression;
mod tree;
mod xml;

use crate::imported::{Field, ImportError, Prediction, Symbols};
use fields::{DataType, Fields, MISSING, Slot, Treatment};
use model::{Model, classifies, is_model, schema};
use std::collections::HashMap;
use xml::{Element, Problem, Read};

pub(crate) struct Document {
    /// Their values are the first cells.
    pub inputs: Vec<Field>,
    pub symbols: Symbols,
    pub classes: Vec<String>,
    pub prediction: Prediction,
    class_values: Vec<f64>,
    model: Model,
    cells: Vec<f64>,
}

impl Document {
    pub(crate) fn read(name: &str, text: &str) -> Result<Document, ImportError> {
        Element::parse(text).and_then(|root| Document::of(&root)).map_err(|problem| match problem {
            Problem::Unsupported(line, what) => ImportError::unsupported(&format!("{name}:{line}"), &what),
            Problem::Damaged(line, why) => ImportError::damaged(&format!("{name}:{line}"), &why),
        })
    }

    fn of(root: &Element) -> Read<Document> {
        if root.name != "PMML" {
            return Err(root.damaged(format!("its outermost element is `{}`, not `PMML`", root.name)));
        } else if !root.required("version")?.starts_with('4') {
            return Err(root.unknown_choice("version"));
        }
        let element = root.children.iter().find(|it| is_model(it)).ok_or_else(|| root.damaged("it holds no model"))?;
        let is_computed = |field: &&Element| {
            matches!(field.get("feature"), Some("transformedValue" | "decision"))
                && field.get("isFinalResult") != Some("false")
        };
        if let Some(field) = element.within("Output", "OutputField").find(is_computed) {
            return Err(field.unknown_choice("feature"));
        }
        let dictionary = root.within("DataDictionary", "DataField").map(|field| Ok((field.required("name")?, field)));
        let dictionary: HashMap<_, _> = dictionary.collect::<Read<_>>()?;
        let declaration = |field: &Element| {
            let name = field.required("name")?;
            dictionary.get(name).copied().ok_or_else(|| field.damaged(format!("no `DataField` is named `{name}`")))
        };

        let mut fields = Fields::default();
        fields.scopes.push(HashMap::new());
        let target = schema(element, &["target", "predicted"]).next().map(declaration).transpose()?;
        find_classes(&mut fields, element, target)?;
        let (mut inputs, mut treatments) = (Vec::new(), Vec::new());
        let cells = fields.reserve(element, schema(element, &["active"]).count())?;
        for (field, cell) in schema(element, &["active"]).zip(cells) {
            let declared = declaration(field)?;
            let ty = DataType::of(declared, DataType::Double)?;
            inputs.push(Field { name: field.required("name")?.into(), is_text: ty == DataType::Text });
            treatments.push(Treatment::read(&mut fields, field, Slot { cell, ty }, declared)?);
        }
        let shared: Vec<_> = root.within("TransformationDictionary", "DerivedField").collect();
        let model = Model::read(&mut fields, element, treatments, &shared)?;

        let is_text = classifies(element) && !fields.target_is_number;
        let (classes, class_values) = fields.classes.into_iter().filter(|_| classifies(element)).unzip();
        Ok(Document {
            inputs,
            symbols: fields.symbols,
            classes,
            prediction: if is_text { Prediction::Text } else { Prediction::Number },
            class_values,
            model,
            cells: vec![MISSING; fields.cells],
        })
    }

    pub(crate) fn score(&mut self, row: &[f64]) -> f64 {
        self.cells[..self.inputs.len()].iter_mut().zip(row).for_each(|(cell, value)| *cell = *value);
        let prediction = self.model.predict(&mut self.cells);
        prediction.map_or(MISSING, |it| self.class_values.get(it as usize).copied().unwrap_or(it))
    }

    pub(crate) fn probabilities(&self) -> &[f64] {
        &self.cells[self.model.probabilities.clone()]
    }
}

/// Finds the classes before any model needs room for them: those that the target lists, and any that a model names.
fn find_classes(fields: &mut Fields, model: &Element, target: Option<&Element>) -> Read<()> {
    if let Some(target) = target {
        fields.target_is_number = matches!(DataType::of(target, DataType::Text)?, DataType::Float | DataType::Double);
        for value in target.all("Value").filter(|value| value.get("property").is_none_or(|it| it == "valid")) {
            fields.add_class(value, value.required("value")?)?;
        }
    }
    let mut to_search = vec![(model, false)];
    while let Some((element, in_classifier)) = to_search.pop() {
        let in_classifier = if is_model(element) { classifies(element) } else { in_classifier };
        let class = match &*element.name {
            "RegressionTable" => element.get("targetCategory"),
            "Node" => element.get("score"),
            "ScoreDistribution" => element.get("value"),
            "NeuralOutput" => element.within("DerivedField", "NormDiscrete").next().and_then(|it| it.get("value")),
            _ => None,
        };
        class.filter(|_| in_classifier).map(|class| fields.add_class(element, class)).transpose()?;
        to_search.extend(element.children.iter().rev().map(|child| (child, in_classifier)));
    }
    Ok(())
}
