//! Operations on masks and labels of one to three axes, and on stacks of those.

mod bits;
mod distance;
mod label;
mod morphology;
mod regions;
mod structure;
mod volumes;

pub use self::distance::Distance;
pub use self::label::Label;
pub use self::morphology::Morphology;
pub use self::regions::{RegionShapes, RegionValues, Regions};
pub use self::structure::{Connectivity, Structure};
