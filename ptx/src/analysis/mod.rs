//! Facts about the IR. An analysis changes nothing, and is stale once the code has changed.

mod address_spaces;
mod call_graph;
mod cfg;
mod dependents;
mod divergence;
mod dominators;
mod liveness;
mod loops;
mod magnitudes;
mod post_dominators;
mod shared_inputs;
mod spin;
mod uniformity;

pub use address_spaces::{AddressSpaces, Spaces};
pub use call_graph::CallGraph;
pub use cfg::{Cfg, postorder};
pub use dependents::dependents;
pub use divergence::Divergence;
pub use dominators::Dominators;
pub use liveness::Liveness;
pub use loops::{Loop, Loops};
pub use magnitudes::{Assumptions, Magnitudes};
pub use post_dominators::PostDominators;
pub use shared_inputs::shared_inputs;
pub use spin::{may_wait, polls};
pub use uniformity::{Uniformity, Variance};
