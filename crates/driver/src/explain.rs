//! A program at each stage of its compilation, as text.

use crate::Compilation;
use splume_jit::{Listing, Options};
use splume_plan::Plan;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Graph,
    Regions,
    Core,
    Low,
    Machine,
}

impl Compilation<'_> {
    pub(crate) fn explain(&mut self, plan: &Plan, workers: usize, stages: &[Stage]) -> Option<String> {
        let mut sections = Vec::new();
        for stage in stages {
            let listing = match stage {
                Stage::Graph => {
                    sections.push(format!("== graph of {}\n{}", plan.program.name, plan.explain_graph()));
                    continue;
                }
                Stage::Regions => {
                    sections.push(format!("== regions\n{}", plan.explain_regions(workers)));
                    continue;
                }
                Stage::Core => None,
                Stage::Low => Some(Listing::Low),
                Stage::Machine => Some(Listing::Machine),
            };
            for (id, region) in plan.regions.entries() {
                let text = match listing {
                    None => plan.explain_code(region),
                    Some(_) => self.generate(plan, region, Options { listing })?.listing().into(),
                };
                sections.push(format!("== {} code of region {}\n{text}", format!("{stage:?}").to_lowercase(), id.0));
            }
        }
        Some(sections.join("\n"))
    }
}
