//! A job's graph as its author knows it, in which the stages of an operator are one.

use crate::{Sources, Span};
use serde_json::{Value as Json, json};
use splume_ir::{NodeId, Program, Stream};
use splume_plan::{Plan, RegionId, Role};
use std::collections::{BTreeSet, HashMap};

pub(super) struct Operator<'p> {
    pub name: &'p str,
    pub stages: Vec<NodeId>,
    pub regions: BTreeSet<RegionId>,
    /// The streams into each port.
    pub inputs: Vec<&'p [Stream]>,
    pub outputs: Vec<Stream>,
}

pub(crate) fn operator_name(program: &Program, node: NodeId) -> &str {
    program.nodes[node].name.split(':').next().unwrap_or_default()
}

pub(super) fn operators(plan: &Plan) -> Vec<Operator<'_>> {
    let (program, mut operators, mut positions) = (&plan.program, Vec::new(), HashMap::new());
    for (id, node) in program.nodes.entries() {
        let name = operator_name(program, id);
        let position = *positions.entry(name).or_insert_with(|| {
            let inputs = node.inputs.iter().map(|input| &*input.streams).collect();
            operators.push(Operator {
                name,
                stages: Vec::new(),
                regions: BTreeSet::new(),
                inputs,
                outputs: Vec::new(),
            });
            operators.len() - 1
        });
        operators[position].stages.push(id);
        operators[position].outputs = (0..node.outputs.len()).map(|port| Stream { node: id, port }).collect();
    }
    for (id, region) in plan.regions.entries() {
        region.nodes.iter().for_each(|node| _ = operators[positions[operator_name(program, *node)]].regions.insert(id));
    }
    operators
}

/// Where the first statement of a text ends: at its closing brace, or at a semicolon or a blank line outside braces.
fn statement_end(text: &str) -> usize {
    let (mut depth, mut closer, mut letters) = (0, None, text.char_indices());
    while let Some((at, letter)) = letters.next() {
        match (closer, letter) {
            (Some('"'), '\\') => _ = letters.next(),
            (Some(_), _) => closer = closer.filter(|it| *it != letter),
            (_, '"') => closer = Some('"'),
            (_, '/') if text[at..].starts_with("//") => closer = Some('\n'),
            (_, '{') => depth += 1,
            (_, '}') if depth > 1 => depth -= 1,
            (_, '}') => return at + 1,
            (_, ';') if depth == 0 && !text[at + 1..].trim_start().starts_with("stream") => return at + 1,
            (_, '\n') if depth == 0 && text[at + 1..].trim_start_matches('\r').starts_with('\n') => return at,
            _ => {}
        }
    }
    text.len()
}

/// The text of an operator, without what may be a secret.
fn source(span: Span, sources: &Sources) -> Json {
    const MOST_LINES: usize = 200;
    let span = sources.origin(span);
    if !span.is_users() {
        return Json::Null;
    }
    let (line, whole) = (sources.line_and_column(span).0, sources.text(span.file));
    let text = whole
        .get(whole.get(..span.start as usize).and_then(|it| it.rfind('\n')).map_or(0, |at| at + 1)..)
        .unwrap_or_default();
    let (text, margin) = (&text[..statement_end(text)], text.bytes().take_while(u8::is_ascii_whitespace).count());
    let lines = text.lines().take(MOST_LINES).map(|line| {
        let indent = line.bytes().take(margin).take_while(u8::is_ascii_whitespace).count();
        crate::secrets::cut_short(&line[indent..])
    });
    json!({ "file": sources.file_name(span.file), "line": line, "text": lines.collect::<Vec<_>>().join("\n") })
}

pub(crate) fn describe(plan: &Plan, sources: &Sources) -> Json {
    let program = &plan.program;
    let (operators, mut edges) = (operators(plan), Vec::new());
    for operator in &operators {
        for (port, streams) in operator.inputs.iter().enumerate() {
            edges.extend(streams.iter().map(|stream| {
                let (from, name) = (operator_name(program, stream.node), &program.output(*stream).name);
                json!({ "stream": name, "from": from, "from_port": stream.port, "to": operator.name, "to_port": port })
            }));
        }
    }
    let operator = |operator: &Operator| {
        let (first, outputs) =
            (&program.nodes[operator.stages[0]], operator.outputs.iter().map(|it| program.output(*it)));
        json!({
            "name": operator.name,
            "kind": first.kind,
            "source": source(first.span, sources),
            "channels": first.placement.parallels.iter().map(|it| program.parallels[*it].width).product::<u32>(),
            "regions": operator.regions.iter().map(|region| region.0).collect::<Vec<_>>(),
            "reason": plan.reasons[operator.stages[0]],
            "inputs": operator.inputs.len(),
            "outputs": outputs.map(|it| json!({ "stream": it.name, "type": it.ty.to_string() })).collect::<Json>(),
        })
    };
    let regions = plan.regions.entries().map(|(id, region)| {
        let role = match region.role {
            Role::Whole => "serial",
            Role::Dealer => "dealer",
            Role::Stateless => "stateless",
            Role::Keyed => "keyed",
            Role::Collector => "collector",
        };
        json!({ "id": id.0, "role": role })
    });
    let views = program.hosting.views.iter().map(|(stream, it)| {
        let output = program.output(*stream);
        let attributes: Vec<_> = it.attributes.iter().map(|at| &output.ty.attributes()[*at].name).collect();
        json!({ "name": it.name, "stream": output.name, "attributes": attributes, "description": it.description })
    });
    json!({
            "name": program.name,
            "composites": program.composites.iter().map(|it| json!({ "name": it.name, "kind": it.kind })).collect::<Json>(),
            "operators": operators.iter().map(operator).collect::<Json>(),
            "edges": edges,
            "regions": regions.collect::<Json>(),
            "views": views.collect::<Json>(),
    })
}
