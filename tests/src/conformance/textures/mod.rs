//! Textures and surfaces.

mod fetches;
mod model;
mod surfaces;

use super::Case;

pub fn cases() -> Vec<Case> {
    [fetches::cases(), surfaces::cases()].concat()
}
