//! The eight ways to lay a square tile, and which of them look alike.

use warpline::ndarray::{ArrayView3, Axis};

/// Quarter turns anticlockwise, and then perhaps a swap of left and right.
#[derive(Clone, Copy, Default)]
pub struct Pose {
    turns: usize,
    mirrored: bool,
}

impl Pose {
    /// By mxgmn's numbers: 0 to 3 are turns, and 4 to 7 their mirror images.
    pub(super) fn numbered(number: usize) -> Self {
        Self { turns: number % 4, mirrored: number >= 4 }
    }

    /// After a further quarter turn, which a mirror makes run backwards.
    pub(super) fn turned(self) -> Self {
        Self { turns: (self.turns + if self.mirrored { 3 } else { 1 }) % 4, ..self }
    }

    pub(super) fn mirrored(self) -> Self {
        Self { mirrored: !self.mirrored, ..self }
    }

    pub fn apply<T>(self, mut picture: ArrayView3<'_, T>) -> ArrayView3<'_, T> {
        for _ in 0..self.turns {
            picture.swap_axes(0, 1);
            picture.invert_axis(Axis(0));
        }
        if self.mirrored {
            picture.invert_axis(Axis(1));
        }
        picture
    }
}

/// For each numbered pose, the first one that looks the same.
#[derive(Clone, Copy)]
pub(super) struct Symmetry([usize; 8]);

impl Symmetry {
    /// A class is named after a character that has its symmetry.
    pub fn named(class: &str) -> Option<Self> {
        Some(Self(match class {
            "X" | "x" => [0; 8],
            "I" | "i" => [0, 1, 0, 1, 0, 1, 0, 1],
            "\\" => [0, 1, 0, 1, 1, 0, 1, 0],
            "T" | "t" => [0, 1, 2, 3, 0, 3, 2, 1],
            "L" | "l" => [0, 1, 2, 3, 1, 0, 3, 2],
            "F" | "f" => [0, 1, 2, 3, 4, 5, 6, 7],
            _ => return None,
        }))
    }

    pub fn distinct_poses(self) -> usize {
        1 + self.0.into_iter().fold(0, usize::max)
    }

    pub fn number_of(self, pose: Pose) -> usize {
        self.0[pose.turns + 4 * usize::from(pose.mirrored)]
    }
}
