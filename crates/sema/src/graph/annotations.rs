//! Annotations.

use super::directives::{Directives, Subject};
use super::{SlotId, Terminal};
use crate::{Checked, Checker, Reported, all, listed};
use splume_ir::{Parallel, ParallelId, Route};
use splume_syntax::{Diagnostic, Span, ast};
use splume_types::Type;

/// Each annotation with its keys: those that it needs, and those that it may have.
#[rustfmt::skip]
const KNOWN: &[(&str, &[&str], &[&str])] = &[
    ("parallel", &["width"], &["partitionBy", "broadcast", "replicateHostTags"]),
    ("consistent", &["trigger"], &["period", "drainTimeout", "resetTimeout", "maxConsecutiveResetAttempts"]),
    ("autonomous", &[], &[]),
    ("catch", &["exception"], &["tupleTrace", "stackTrace"]),
    ("threading", &["model"], &["threads", "elastic"]),
    ("view", &["name", "port", "sampleSize"], &["bufferSize", "bufferTime", "description", "attributes", "filter", "activateOption"]),
    ("eventTime", &["eventTimeAttribute"], &["resolution", "lag", "minimumGap", "idleTimeout"]),
    ("spl_note", &["id", "text"], &[]),
    ("spl_tag", &["name"], &[]),
    ("spl_category", &["name"], &[]),
];

/// How many channels a parallel region may have, with those around it.
const MAX_CHANNELS: u64 = 4096;

/// The `key = value` pairs of an annotation or of a tuple literal in one.
pub(super) struct Keys<'a>(Vec<(ast::Name, &'a ast::Expr)>);

impl<'a> Keys<'a> {
    pub(super) fn get(&self, key: &str) -> Option<&'a ast::Expr> {
        self.0.iter().find(|(name, _)| name.text == key).map(|(_, value)| *value)
    }

    pub(super) fn required(&self, key: &str) -> Checked<&'a ast::Expr> {
        self.get(key).ok_or(Reported)
    }
}

/// How some streams enter a parallel region.
pub(super) struct Entrance {
    pub parallel: ParallelId,
    pub slots: Vec<SlotId>,
    pub route: Route,
}

impl Checker<'_> {
    pub(super) fn annotations(
        &mut self,
        annotations: &[ast::Annotation],
        subject: &Subject,
        directives: &mut Directives,
    ) {
        let single = annotations
            .iter()
            .map(|annotation| &annotation.name)
            .filter(|name| !matches!(&*name.text, "view" | "spl_note"));
        _ = self.distinct(single.filter(|name| !name.text.starts_with("spl__")));
        // Names that start with `spl__` are for tools.
        for annotation in annotations.iter().filter(|annotation| !annotation.name.text.starts_with("spl__")) {
            _ = self.annotation(annotation, subject, directives);
        }
    }

    fn annotation(
        &mut self,
        annotation: &ast::Annotation,
        subject: &Subject,
        directives: &mut Directives,
    ) -> Checked<()> {
        let (name, span, scope) = (&*annotation.name.text, annotation.name.span, subject.scope);
        let Some((_, required, optional)) = KNOWN.iter().find(|(known, ..)| *known == name) else {
            let names = || KNOWN.iter().map(|(known, ..)| *known);
            let error = Diagnostic::error(span, format!("there is no annotation `@{name}`"));
            return Err(self.report(error.help(format!("there are {}", listed(names(), "and"))).suggest(name, names())));
        };
        let pairs = all(annotation.arguments.iter().map(|argument| {
            argument.binding().ok_or_else(|| {
                self.report(Diagnostic::error(argument.span, "this has no key").help("write `key = value`"))
            })
        }))?;
        let keys = self.keys(&format!("`@{name}`"), span, pairs, required, optional)?;
        match name {
            "parallel" => self.parallel(&keys, subject, directives),
            "consistent" => {
                let is_periodic =
                    self.one_of("trigger", keys.required("trigger")?, &["periodic", "operatorDriven"], scope)?
                        == "periodic";
                let period = keys
                    .get("period")
                    .map(|period| self.setting("period", period, &[Type::float64()], scope))
                    .transpose()?;
                if is_periodic && period.is_none() {
                    return Err(self.report(
                        Diagnostic::error(span, "a periodic trigger needs a `period`")
                            .help("add `period = 5.0`, in seconds"),
                    ));
                }
                self.wants_checkpoints(span, period.flatten().and_then(|period| period.as_float()))?;
                let mut seconds = |key| match keys.get(key) {
                    Some(it) => self.setting(key, it, &[Type::float64()], scope).map(|it| it?.as_float()),
                    None => Ok(None),
                };
                let (drain, reset) = (seconds("drainTimeout")?, seconds("resetTimeout")?);
                if let Some(checkpoints) = &mut self.program.checkpoints {
                    checkpoints.drain_timeout = drain.unwrap_or(checkpoints.drain_timeout);
                    checkpoints.reset_timeout = reset.unwrap_or(checkpoints.reset_timeout);
                }
                Ok(())
            }
            "catch" if subject.is_primitive && subject.inputs.is_empty() => {
                let error = Diagnostic::error(span, "`@catch` abandons an input tuple, and a source has none");
                Err(self.report(error.help("for bad rows of a file, use `parsing : permissive`")))
            }
            "catch" => {
                directives.catches =
                    self.one_of("exception", keys.required("exception")?, &["streams", "std", "all", "none"], scope)?
                        != "none";
                let traces = ["tupleTrace", "stackTrace"].into_iter().filter_map(|key| Some((key, keys.get(key)?)));
                all(traces.map(|(key, value)| self.setting(key, value, &[Type::boolean()], scope))).map(drop)
            }
            "threading" => {
                self.one_of("model", keys.required("model")?, &["dedicated", "automatic", "manual", "dynamic"], scope)?;
                self.has_no_effect(
                    span,
                    "`@threading`",
                    "`--workers` sets the number of threads, and the planner shares the work out",
                );
                Ok(())
            }
            "view" if self.settings.in_instance => self.view(span, &keys, subject),
            "view" => {
                self.named_port(keys.required("port")?, subject.outputs, "output")?;
                self.has_no_effect(
                    span,
                    "`@view`",
                    "it is for a job in an instance; with `splume run`, use `--tap` or `--console`",
                );
                Ok(())
            }
            "eventTime" => self.event_time(span, &keys, subject).map(|it| directives.event_time = Some(it)),
            // Notes are for people, and checkpoints cover `@autonomous` operators as they do all others.
            _ => Ok(()),
        }
    }

    pub(super) fn keys<'e>(
        &mut self,
        owner: &str,
        span: Span,
        pairs: Vec<(ast::Name, &'e ast::Expr)>,
        required: &[&str],
        optional: &[&str],
    ) -> Checked<Keys<'e>> {
        self.distinct(pairs.iter().map(|(name, _)| name))?;
        let (keys, known) = (Keys(pairs), || required.iter().chain(optional).copied());
        if let Some((name, _)) = keys.0.iter().find(|(name, _)| !known().any(|key| key == name.text)) {
            let help = if known().count() == 0 {
                "it takes none".into()
            } else {
                format!("it takes {}", listed(known(), "and"))
            };
            let error = Diagnostic::error(name.span, format!("{owner} has no key `{}`", name.text));
            return Err(self.report(error.help(help).suggest(&name.text, known())));
        }
        match required.iter().find(|key| keys.get(key).is_none()) {
            Some(key) => Err(self
                .report(Diagnostic::error(span, format!("{owner} needs `{key}`")).help(format!("add `{key} = ...`")))),
            None => Ok(keys),
        }
    }

    fn list<'e>(&mut self, key: &str, written: Option<&'e ast::Expr>, example: &str) -> Checked<&'e [ast::Expr]> {
        match written.map(|written| (&written.kind, written.span)) {
            None => Ok(&[]),
            Some((ast::ExprKind::List(elements), _)) => Ok(elements),
            Some((_, span)) => Err(self.report(
                Diagnostic::error(span, format!("`{key}` takes a list")).help(format!("write `{key} = {example}`")),
            )),
        }
    }

    fn parallel(&mut self, keys: &Keys, subject: &Subject, directives: &mut Directives) -> Checked<()> {
        let written = keys.required("width")?;
        let width = self.setting("width", written, &[Type::int32(), Type::uint32()], subject.scope)?;
        let width = width.and_then(|width| width.as_int()).unwrap_or(1);
        let outer: u64 = directives
            .placement
            .parallels
            .iter()
            .map(|outer| u64::from(self.program.parallels[*outer].width))
            .product();
        if width < 1 || width as u64 * outer > MAX_CHANNELS {
            let error = Diagnostic::error(written.span, format!("a parallel region cannot have a width of {width}"));
            return Err(self.report(
                error.help(format!("it has 1 to {MAX_CHANNELS} channels, those of regions around it included")),
            ));
        }
        if let Some(tags) = keys.get("replicateHostTags") {
            self.has_no_effect(tags.span, "placement on hosts", "the job runs on this machine");
        }
        let mut routes: Vec<(&Terminal, Route, Span)> = Vec::new();
        for entry in self.list("partitionBy", keys.get("partitionBy"), PARTITION_EXAMPLE)? {
            let (port, key) = self.partitioning(entry, subject)?;
            routes.push((port, Route::Key(key), entry.span));
        }
        for port in self.list("broadcast", keys.get("broadcast"), "[In]")? {
            routes.push((self.named_port(port, subject.inputs, "input")?, Route::Broadcast, port.span));
        }
        let parallel = self.program.parallels.push(Parallel { width: width as u32, routes: Vec::new() });
        for (index, (port, route, span)) in routes.iter().enumerate() {
            if routes[..index].iter().any(|(earlier, ..)| earlier.slots.iter().any(|slot| port.slots.contains(slot))) {
                let error =
                    Diagnostic::error(*span, format!("`{}` is dealt to the channels in two ways", port.names[0]));
                return Err(self.report(error.help("name each stream once in `partitionBy` and `broadcast` together")));
            }
            self.graph.entrances.push(Entrance { parallel, slots: port.slots.clone(), route: route.clone() });
        }
        directives.placement.parallels.push(parallel);
        Ok(())
    }

    /// One `{port = In, attributes = [a, b]}`. Without attributes, the whole tuple is the key.
    fn partitioning<'t>(&mut self, entry: &ast::Expr, subject: &Subject<'t>) -> Checked<(&'t Terminal, Vec<usize>)> {
        let ast::ExprKind::Tuple(pairs) = &entry.kind else {
            let error = Diagnostic::error(entry.span, "this does not name a port and its attributes");
            return Err(self.report(error.help(format!("write `partitionBy = {PARTITION_EXAMPLE}`"))));
        };
        let pairs = pairs.iter().map(|(name, value)| (name.clone(), value)).collect();
        let keys = self.keys("`partitionBy`", entry.span, pairs, &["port"], &["attributes"])?;
        let port = self.named_port(keys.required("port")?, subject.inputs, "input")?;
        let attributes = all(self.list("attributes", keys.get("attributes"), "[a, b]")?.iter().map(|written| {
            let name = match &written.kind {
                ast::ExprKind::Name(path) => subject.scope.follow(path).0.name,
                ast::ExprKind::Member(whole, name)
                    if whole.word().is_some_and(|word| port.names.iter().any(|it| it == word)) =>
                {
                    name.text.clone()
                }
                _ => String::new(),
            };
            port.ty.attribute(&name).map(|(index, _)| index).ok_or_else(|| {
                let known = || port.ty.attributes().iter().map(|attribute| &*attribute.name);
                let error = Diagnostic::error(written.span, format!("this is not an attribute of `{}`", port.names[0]));
                self.report(error.help(format!("it has {}", listed(known(), "and"))).suggest(&name, known()))
            })
        }))?;
        Ok((port, if attributes.is_empty() { (0..port.ty.attributes().len()).collect() } else { attributes }))
    }
}

const PARTITION_EXAMPLE: &str = "[{port = In, attributes = [a]}]";
