//! `the prediction of 'a model' for ...`, and the attributes that it takes as features.

use super::words::Sort;
use super::{Read, Reader};
use crate::model::Ty;
use crate::name::Name;
use crate::solution::{Expr, GlobalId, Kind, Reading, Subject};
use splume_learn::{Inputs, Method};
use splume_syntax::Diagnostic;

const READINGS: &[(&str, Reading)] = &[
    ("prediction of", Reading::Prediction),
    ("probability of", Reading::Probability),
    ("cluster size of", Reading::ClusterSize),
];

impl Reader<'_, '_, '_> {
    pub(super) fn sees_model(&self, distance: usize) -> bool {
        self.words.ahead(distance).sort == Sort::Name && self.words.sees(distance + 1, "for")
    }

    pub(super) fn score(&mut self) -> Read<Option<(Kind, Ty)>> {
        let Some(reading) = self.words.choose(READINGS) else { return Ok(None) };
        let name = self.words.quoted_name()?;
        self.only_in_rules(name.span)?;
        let id = self.global_named(&name).ok_or_else(|| self.unknown_name(&name))?;
        let ty = self
            .reading_type(id, reading)
            .map_err(|problem| Diagnostic::error(name.span, format!("'{name}' {problem}")))?;
        if let Subject::Trained(_) = self.solution.globals[id].subject {
            self.solution.scored.entry(id).or_insert(name.span);
        }
        self.words.expect("for")?;
        let (subject, variable) = (self.term()?, self.new_variable());
        let stand_in = Expr { kind: Kind::Variable(variable), ..subject.clone() };
        self.visit(&subject, subject.span)?;
        let features = self.features(id, &stand_in).map_err(|error| error.related(name.span, "this model takes it"))?;
        Ok(Some((Kind::Score(id, reading, variable, Box::new(subject), features), ty)))
    }

    fn reading_type(&self, id: GlobalId, reading: Reading) -> Result<Ty, &'static str> {
        let global = &self.solution.globals[id];
        let method = if let Subject::Trained(training) = &global.subject { Some(&training.method) } else { None };
        match (&global.subject, reading, method) {
            (Subject::Aggregate { .. }, ..) => Err("is an aggregate, and not a model"),
            (_, Reading::Prediction, _) => Ok(global.ty.clone()),
            (_, Reading::Probability, Some(Method::Logistic)) => Ok(Ty::Number),
            (Subject::Imported(import), Reading::Probability, _) if import.model.has_probability() => Ok(Ty::Number),
            (Subject::Imported(_), Reading::Probability, _) => {
                Err("gives no probability; that takes two classes, of which one is called `1` or `true`")
            }
            (_, Reading::Probability, _) => Err("gives no probability; a logistic regression does"),
            (_, Reading::ClusterSize, Some(Method::Clusters { .. } | Method::Density { .. })) => Ok(Ty::Integer),
            (_, Reading::ClusterSize, _) => Err("has no clusters"),
        }
    }

    /// The subject's attribute of this name, or with this key in JSON.
    fn feature(&self, subject: &Expr, name: &str) -> Read<Expr> {
        let model = &self.solution.model;
        let Some(class) = subject.ty.class() else {
            return Err(Diagnostic::error(subject.span, format!("{} has no `{name}`", model.describe(&subject.ty))));
        };
        let id = self.find_attribute(class, &Name::new(name, subject.span))?;
        Ok(Expr {
            kind: Kind::Attribute(Box::new(subject.clone()), id),
            ty: model.attributes[id].ty.clone(),
            span: subject.span,
        })
    }

    /// An enumeration is given to an imported model as text, which must be spelt as the model has it.
    fn check_categories(&self, id: GlobalId, feature: &Expr, name: &str) -> Read<()> {
        let (Subject::Imported(import), Ty::Enumeration(own)) = (&self.solution.globals[id].subject, &feature.ty)
        else {
            return Ok(());
        };
        let values = &self.solution.model.enumerations[*own].values;
        if values.iter().any(|value| import.model.symbol(value.as_bytes()) >= 0.0) {
            return Ok(());
        }
        let message = format!("the model knows none of the values of `{name}`, such as `{}`", values[0]);
        Err(Diagnostic::error(feature.span, message)
            .help("capitals matter; make the attribute a text, spelt as the model has it"))
    }

    fn features(&mut self, id: GlobalId, subject: &Expr) -> Read<Vec<Expr>> {
        let model = &self.solution.model;
        let wanted: Vec<(String, Option<Ty>)> = match &self.solution.globals[id].subject {
            Subject::Aggregate { .. } => Vec::new(),
            Subject::Trained(training) => {
                let name = |it: &Expr| {
                    if let Kind::Attribute(_, id) = it.kind {
                        model.attributes[id].name.written.clone()
                    } else {
                        String::new()
                    }
                };
                training.features.iter().map(|it| (name(it), Some(it.ty.clone()))).collect()
            }
            Subject::Imported(import) => match import.model.inputs() {
                Inputs::Named(fields) => fields
                    .iter()
                    .map(|it| (it.name.clone(), Some(if it.is_text { Ty::Text } else { Ty::Number })))
                    .collect(),
                Inputs::Columns(_) => {
                    let ty = |at: usize| import.types.as_ref().map(|types| types[at].clone());
                    import.features.iter().enumerate().map(|(at, name)| (name.written.clone(), ty(at))).collect()
                }
            },
        };
        let mut features = Vec::new();
        for (name, ty) in wanted {
            let feature = self.feature(subject, &name)?;
            let is_plain = |ty: &Ty| ty.is_numeric() || *ty == Ty::Boolean;
            features.push(match ty {
                Some(Ty::Text) => self.check_categories(id, &feature, &name).and_then(|()| self.written(feature))?,
                Some(ty) if !(is_plain(&ty) && is_plain(&feature.ty)) => {
                    self.coerce(feature, &ty, &format!("the feature `{name}`"))?
                }
                _ => self.check_feature(&feature, subject.span).map(|()| feature)?,
            });
        }
        if let Subject::Imported(import) = &mut self.solution.globals[id].subject
            && let Inputs::Columns(width) = import.model.inputs()
        {
            let columns =
                features.iter().map(|it| crate::layout::columns(&self.solution.model, &it.ty).max(1)).sum::<usize>();
            if let Some(width) = width.filter(|width| *width != columns) {
                let message = format!("the model's file takes {width} columns, but `using` gives {columns}");
                return Err(Diagnostic::error(import.features[0].span, message)
                    .help("an enumeration gives one for each of its values"));
            }
            import.types = Some(features.iter().map(|it| it.ty.clone()).collect());
        }
        Ok(features)
    }
}
