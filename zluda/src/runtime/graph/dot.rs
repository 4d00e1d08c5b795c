//! A graph in Graphviz's DOT language.

use std::fmt::{self, Display, Formatter};

use cuda_sys::driver::CUgraphDebugDot_flags as Flags;

use super::edge::EdgeData;
use super::work::{Operation, Work};
use super::{Graph, Node};
use crate::runtime::handle::Handle;

pub struct Dot<'a> {
    pub graph: &'a Graph,
    /// Which details to show.
    pub flags: u32,
}

impl Display for Dot<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        writeln!(out, "digraph dot {{")?;
        self.cluster(out, self.graph)?;
        writeln!(out, "}}")
    }
}

impl Dot<'_> {
    fn shows(&self, flag: Flags) -> bool {
        self.flags & (flag.0 | Flags::CU_GRAPH_DEBUG_DOT_FLAGS_VERBOSE.0) != 0
    }

    /// Each graph inside a node is a cluster of its own, which the node's label names.
    fn cluster(&self, out: &mut Formatter, graph: &Graph) -> fmt::Result {
        let (id, contents) = (graph.id, graph.lock());
        let name = |node: &Handle| format!("\"graph_{id}_node_{}\"", contents.nodes[node].id);
        writeln!(out, "subgraph cluster_{id} {{\nlabel=\"graph_{id}\" graph[style=\"dashed\"];")?;
        for (handle, node) in &contents.nodes {
            let lines: Vec<_> = self.label(*handle, node).iter().map(|line| escaped(line)).collect();
            writeln!(out, "{}[shape=\"rectangle\" label=\"{}\"];", name(handle), lines.join("\\n"))?;
        }
        for (from, to) in contents.edges() {
            write!(out, "{} -> {}", name(&from.node), name(&to))?;
            if from.data != EdgeData::default() {
                write!(out, " [label=\"port {}, type {}\"]", from.data.from_port, from.data.kind)?;
            }
            writeln!(out, ";")?;
        }
        writeln!(out, "}}")?;
        let mut inner = contents.nodes.values().flat_map(|node| node.work.graphs());
        inner.try_for_each(|inner| self.cluster(out, &inner.graph))
    }

    fn label(&self, handle: Handle, node: &Node) -> Vec<String> {
        let (title, details) = match &node.work {
            Work::Single(operation) => describe(operation),
            Work::Child(_) => ("GRAPH".into(), None),
            Work::Conditional(conditional, _) => {
                let details =
                    format!("{:?} on handle {:#x}", conditional.form, conditional.condition.handle());
                (
                    "CONDITIONAL".into(),
                    Some((Flags::CU_GRAPH_DEBUG_DOT_FLAGS_CONDITIONAL_NODE_PARAMS, details)),
                )
            }
        };
        let mut lines = vec![node.id.to_string(), title];
        lines.extend(node.work.graphs().iter().map(|inner| format!("graph_{}", inner.graph.id)));
        lines.extend(details.filter(|&(flag, _)| self.shows(flag)).map(|(_, details)| details));
        if let Work::Single(Operation::Kernel(kernel)) = &node.work
            && self.shows(Flags::CU_GRAPH_DEBUG_DOT_FLAGS_KERNEL_NODE_ATTRIBUTES)
        {
            lines.push(format!("cooperative: {}", kernel.shape.cooperative));
            lines
                .extend(kernel.hints.iter().map(|(which, bytes)| format!("attribute {which}: {bytes:02x?}")));
        }
        if self.shows(Flags::CU_GRAPH_DEBUG_DOT_FLAGS_HANDLES) {
            lines.push(format!("node {:#x}", handle.0));
        }
        lines
    }
}

/// A title, and details with the flag that asks for them.
fn describe(operation: &Operation) -> (String, Option<(Flags, String)>) {
    let (title, flag, details) = match operation {
        Operation::Empty => return ("EMPTY".into(), None),
        Operation::Kernel(kernel) => {
            let shape = kernel.shape;
            (
                format!("KERNEL {}", kernel.function.entry.declaration().name),
                Flags::CU_GRAPH_DEBUG_DOT_FLAGS_KERNEL_NODE_PARAMS,
                format!("<<<{:?}, {:?}, {}>>>", shape.grid, shape.block, shape.dynamic_shared),
            )
        }
        Operation::Copy(copy) => {
            let [to, from] = copy.transfer.owners.map(|owner| if owner.is_some() { 'D' } else { 'H' });
            let what = copy.transfer.what;
            (
                format!("MEMCPY {from}to{to}"),
                Flags::CU_GRAPH_DEBUG_DOT_FLAGS_MEMCPY_NODE_PARAMS,
                format!("{:?} from {:#x} to {:#x}", what.extent, what.from.address, what.to.address),
            )
        }
        Operation::Fill(fill) => {
            let what = fill.what;
            let extent = [what.value_bytes, what.columns, what.rows];
            let details = format!("{extent:?} at {:#x} with {:#x}", what.to.address, what.value);
            ("MEMSET".into(), Flags::CU_GRAPH_DEBUG_DOT_FLAGS_MEMSET_NODE_PARAMS, details)
        }
        Operation::Host(host) => {
            let details = format!("{:p}({:#x})", host.function, host.data);
            ("HOST".into(), Flags::CU_GRAPH_DEBUG_DOT_FLAGS_HOST_NODE_PARAMS, details)
        }
        Operation::Record(event) | Operation::Wait(event) => {
            let title = if matches!(operation, Operation::Record(_)) { "EVENT_RECORD" } else { "EVENT_WAIT" };
            (
                title.into(),
                Flags::CU_GRAPH_DEBUG_DOT_FLAGS_EVENT_NODE_PARAMS,
                format!("event {:#x}", event.handle.0),
            )
        }
        Operation::MemOps(batch) => {
            let details = format!("{:x?}", batch.operations);
            ("BATCH_MEM_OP".into(), Flags::CU_GRAPH_DEBUG_DOT_FLAGS_BATCH_MEM_OP_NODE_PARAMS, details)
        }
        Operation::Allocate(allocation) => {
            let details = format!("{} bytes at {:#x}", allocation.request.size, allocation.range.address());
            ("MEM_ALLOC".into(), Flags::CU_GRAPH_DEBUG_DOT_FLAGS_MEM_ALLOC_NODE_PARAMS, details)
        }
        Operation::Free(range) => (
            "MEM_FREE".into(),
            Flags::CU_GRAPH_DEBUG_DOT_FLAGS_MEM_FREE_NODE_PARAMS,
            format!("{:#x}", range.address()),
        ),
    };
    (title, Some((flag, details)))
}

/// Keeps text, such as a kernel's name, from ending its label or being read as an escape or an entity.
fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace(char::is_control, " ")
}

#[cfg(test)]
mod tests {
    #[test]
    fn text_stays_inside_its_label() {
        assert_eq!(super::escaped("a\"];\n\\N&lt;"), r#"a\"]; \\N&amp;lt;"#);
    }
}
