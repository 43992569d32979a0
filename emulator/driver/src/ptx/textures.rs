//! Reads of textures. Where a card would give garbage for the wrong kind of read, this faults.

use super::instruction::Resolved;
use super::lanes::Scalar;
use crate::machine::{Action, Slot, WARP};
use crate::status::Code;
use crate::texture;

impl Resolved<'_> {
    /// As in `tex.2d.v4.f32.f32 {r, g, b, a}, [texture, {x, y}]`.
    pub fn texture_read(&self) -> Option<Action> {
        let axes: usize = self.word(1).strip_suffix('d')?.parse().ok()?;
        let to: [Slot; 4] = self.operands.first()?[..].try_into().ok()?;
        let from = self.operands.get(1)?.get(..=axes)?.to_vec();
        let (is_fetch, wants_floats) = (self.last_type() == "s32", self.target_type() == "f32");
        Some(Action::run(move |state, active| {
            let mut values = [[0; WARP]; 4];
            for lane in (0..WARP).filter(|lane| active >> lane & 1 == 1) {
                let operands = Vec::from_iter(from.iter().map(|&slot| state.slots[slot][lane]));
                let (texture, block) = texture::find(operands[0]).map_err(|it| {
                    state.fault(it.code, lane, "reads a texture that does not exist")
                })?;
                let kind =
                    (texture.texels.axes(), texture.is_linear_memory, texture.gives_floats());
                if kind != (axes, is_fetch, wants_floats) {
                    let text = "reads a texture with the wrong function or type for it";
                    return Err(state.fault(Code::LaunchFailed, lane, text));
                }
                let coordinates =
                    Vec::from_iter(operands[1..].iter().map(|&it| f32::from_slot(it)));
                for (channel, lanes) in values.iter_mut().enumerate() {
                    let value = match is_fetch {
                        true => {
                            texture.fetch(&block, i32::from_slot(operands[1]) as usize, channel)
                        }
                        false => texture.sample(&block, &coordinates, channel),
                    };
                    lanes[lane] = if wants_floats {
                        (value as f32).to_slot()
                    } else {
                        (value as i64).to_slot()
                    };
                }
            }
            to.into_iter()
                .zip(&values)
                .for_each(|(slot, lanes)| state.slots.write(slot, active, lanes));
            Ok(())
        }))
    }
}
