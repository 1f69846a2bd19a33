//! The tasks of a plan, the worker of each, and the links between them. Every process works out the same.

use crate::placement;
use splume_ir::IdVec;
use splume_plan::{Plan, Region, RegionId, Role};
use splume_value::Lanes;
use std::collections::HashMap;
use std::ops::Range;

splume_ir::ids!(TaskId, LinkId);

#[derive(Debug)]
pub(crate) struct Layout {
    pub tasks: IdVec<TaskId, TaskLayout>,
    pub links: IdVec<LinkId, Link>,
    /// How many workers have anything to do. Among several processes all count, as timely needs as many in each.
    pub workers: usize,
}

#[derive(Debug)]
pub(crate) struct TaskLayout {
    pub region: RegionId,
    pub lanes: Lanes,
    pub worker: usize,
    pub inbound: Vec<LinkId>,
    pub outbound: Vec<LinkId>,
    /// For each outlet, the positions in `outbound` that it picks from.
    pub outlets: Vec<Range<usize>>,
}

/// A FIFO of batches from one task to another.
#[derive(Debug)]
pub(crate) struct Link {
    pub from: TaskId,
    pub to: TaskId,
    pub back: bool,
    /// Its position among the sender's outbound links, and among the receiver's inbound ones.
    pub positions: (usize, usize),
}

impl Layout {
    /// Each process has an equal share of the workers, with consecutive numbers.
    pub(crate) fn of(plan: &Plan, workers: usize, processes: usize) -> Layout {
        let busy = if processes > 1 { workers } else { 1 };
        let mut layout = Layout { tasks: IdVec::default(), links: IdVec::default(), workers: busy };
        let channels = plan.regions.map(|region| channels(plan, region));
        let (places, share) = (placement::place(plan, &channels, processes), workers / processes);
        let mut next_worker = 0;
        let instances: IdVec<RegionId, Vec<TaskId>> = (plan.regions.entries())
            .map(|(id, region)| {
                next_worker += usize::from(region.apart);
                let first = match region.role {
                    // Reading and collecting are the two serial parts of a split, so they get a worker each.
                    Role::Collector => 1,
                    _ if region.apart => next_worker,
                    _ => 0,
                };
                let mut tasks = Vec::new();
                for (lanes, place) in channels[id].iter().zip(&places[id]) {
                    let pool = place.start * share..place.end * share;
                    for _ in 0..if region.is_on_every_worker() { pool.len() } else { 1 } {
                        let (inbound, outbound, outlets) = Default::default();
                        let (lanes, worker) = (lanes.clone(), pool.start + (first + tasks.len()) % pool.len());
                        tasks.push(layout.tasks.push(TaskLayout {
                            region: id,
                            lanes,
                            worker,
                            inbound,
                            outbound,
                            outlets,
                        }));
                    }
                }
                tasks
            })
            .collect();
        for task in layout.tasks.ids() {
            layout.link(plan, task, &instances);
            layout.workers = layout.workers.max(layout.tasks[task].worker + 1);
        }
        layout
    }

    fn link(&mut self, plan: &Plan, from: TaskId, instances: &IdVec<RegionId, Vec<TaskId>>) {
        let (region, mut made) = (&plan.regions[self.tasks[from].region], HashMap::new());
        for outlet in &region.outlets {
            let range = made.entry((outlet.region, outlet.back)).or_insert_with(|| {
                // Inside one parallel region, a channel feeds only itself.
                let shared = region
                    .parallels
                    .iter()
                    .zip(&plan.regions[outlet.region].parallels)
                    .take_while(|(a, b)| a == b)
                    .count();
                let first = self.tasks[from].outbound.len();
                for &to in &instances[outlet.region] {
                    if self.tasks[to].lanes[..shared] == self.tasks[from].lanes[..shared] {
                        let positions = (self.tasks[from].outbound.len(), self.tasks[to].inbound.len());
                        let link = self.links.push(Link { from, to, back: outlet.back, positions });
                        self.tasks[from].outbound.push(link);
                        self.tasks[to].inbound.push(link);
                    }
                }
                first..self.tasks[from].outbound.len()
            });
            self.tasks[from].outlets.push(range.clone());
        }
    }
}

/// Each combination of the channels of the `@parallel` regions around a region.
fn channels(plan: &Plan, region: &Region) -> Vec<Lanes> {
    let widths = region.parallels.iter().map(|parallel| plan.program.parallels[*parallel].width);
    widths.fold(vec![Lanes::new()], |outer, width| {
        outer.iter().flat_map(|outer| (0..width).map(move |lane| [&outer[..], &[(lane, width)]].concat())).collect()
    })
}

/// Which of `count` receivers a key belongs to, by its routing hash.
pub(crate) fn owner(hash: u32, count: usize) -> usize {
    (hash as usize * count) >> 32
}
