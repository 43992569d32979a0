//! Loads, stores, atomics and fences.

use super::halves::Halves;
use super::instruction::Resolved;
use super::lanes::{Scalar, with_type};
use super::syntax::Space;
use crate::machine::{Action, Site, Slot, WARP, space_of};
use crate::memory::Access;

impl Resolved<'_> {
    pub fn access(&self) -> Option<Action> {
        // Floats are moved as their bits.
        let bits = self.last_type().replace('f', "b");
        match self.opcode() {
            "isspacep" => {
                let space = self.space();
                self.unary(move |address: u64| space_of(address) == space)
            }
            "membar" | "fence" if self.has("proxy") || self.has("mbarrier_init") => None,
            "membar" | "fence" => {
                let is_wide = !self.has("cta");
                Some(Action::run(move |state, _| {
                    state.fence(is_wide);
                    Ok(())
                }))
            }
            "ld" | "ldu" => with_type!(&bits[..], integer T => {
                self.load::<T, 1>().or_else(|| self.load::<T, 2>()).or_else(|| self.load::<T, 4>())
            }),
            "st" => self.releasing(with_type!(bits.replace('s', "u").as_str(), T => {
                self.store::<T, 1>().or_else(|| self.store::<T, 2>()).or_else(|| self.store::<T, 4>())
            }; "u8" | "b8" => u8, "u16" | "b16" => u16, "u32" | "b32" => u32, "u64" | "b64" => u64)?),
            _ => self.releasing(self.any_atomic()?),
        }
    }

    /// Puts the fence before an access that has one built in.
    fn releasing(&self, action: Action) -> Option<Action> {
        let is_wide = !self.has("cta");
        Some(match action {
            Action::Access(work) if self.has("release") || self.has("acq_rel") => {
                Action::access(move |state, active| {
                    state.fence(is_wide);
                    work(state, active)
                })
            }
            action => action,
        })
    }

    /// With the address that is this operand. A call's parameters have been placed in local memory.
    fn site(&self, kind: Access, operand: usize, bytes: usize) -> Option<Site> {
        let ordered = ["volatile", "relaxed", "acquire", "release", "cv"];
        let is_ordered = kind == Access::Atomic || ordered.iter().any(|word| self.has(word));
        Some(Site {
            number: self.site,
            kind,
            space: self.space(),
            base: *self.operands.get(operand)?.first()?,
            offset: self.offset,
            bytes,
            is_strong: is_ordered || self.is_of_flag,
            allows_peeks: is_ordered && !["add", "inc", "dec"].iter().any(|word| self.has(word)),
            origins: self.origins,
        })
    }

    fn load<T: Scalar + 'static, const N: usize>(&self) -> Option<Action> {
        let to: [Slot; N] = self.operands.first()?[..].try_into().ok()?;
        let site = self.site(Access::Load, 1, size_of::<[T; N]>())?;
        let Some((_, place)) = self.parameter.clone().filter(|_| site.space == Space::Parameter)
        else {
            return Some(Action::access(move |state, active| {
                state.load::<T, N>(&site, to, active)
            }));
        };
        let start = place.start.wrapping_add(self.offset as usize);
        (place.contains(&start) && start + site.bytes <= place.end).then(|| {
            Action::run(move |state, active| {
                let bytes = &state.launch.parameters[start..][..size_of::<[T; N]>()];
                // SAFETY: the slice is that long, and any bits are an integer.
                let vector = unsafe { bytes.as_ptr().cast::<[T; N]>().read_unaligned() };
                for (slot, value) in to.into_iter().zip(vector) {
                    state.slots.write(slot, active, &[value.to_slot(); WARP]);
                }
                Ok(())
            })
        })
    }

    fn store<T: Scalar + 'static, const N: usize>(&self) -> Option<Action> {
        let from: [Slot; N] = self.operands.get(1)?[..].try_into().ok()?;
        let site = self.site(Access::Store, 0, size_of::<[T; N]>())?;
        Some(Action::access(move |state, active| state.store::<T, N>(&site, from, active)))
    }

    fn any_atomic(&self) -> Option<Action> {
        let names = ["add", "inc", "dec", "min", "max", "and", "or", "xor", "exch", "cas"];
        let name = names.into_iter().find(|name| self.has(name))?;
        match (name, self.last_type(), Halves::named(self.last_type())) {
            ("add", _, Some(halves)) => {
                self.atomic(halves.bytes(), move |a, b, _| halves.add(a, b))
            }
            ("add", "f32", _) => self.typed_atomic(|a: f32, b, _| a + b),
            ("add", "f64", _) => self.typed_atomic(|a: f64, b, _| a + b),
            _ => with_type!(self.last_type(), integer T => self.typed_atomic::<T>(match name {
                "add" => |old, a, _| old.wrapping_add(a),
                "inc" => |old, a, _| if old >= a { 0 } else { old + 1 },
                "dec" => |old, a, _| if old == 0 || old > a { a } else { old.wrapping_sub(1) },
                "min" => |old, a, _| old.min(a),
                "max" => |old, a, _| old.max(a),
                "and" => |old, a, _| old & a,
                "or" => |old, a, _| old | a,
                "xor" => |old, a, _| old ^ a,
                "exch" => |_, a, _| a,
                _ => |old, a, b| if old == a { b } else { old },
            })),
        }
    }

    fn typed_atomic<T: Scalar + 'static>(&self, update: fn(T, T, T) -> T) -> Option<Action> {
        self.atomic(size_of::<T>(), move |old, a, b| {
            update(T::from_slot(old), T::from_slot(a), T::from_slot(b)).to_slot()
        })
    }

    /// `update` takes the old value and the one or two operands.
    fn atomic(
        &self,
        bytes: usize,
        update: impl Fn(u64, u64, u64) -> u64 + Send + Sync + 'static,
    ) -> Option<Action> {
        let (slots, has_result) = (self.operands.concat(), self.opcode() == "atom");
        let site = self.site(Access::Atomic, has_result.into(), bytes)?;
        let operands = [*slots.get(1 + usize::from(has_result))?, *slots.last()?];
        let (result, is_scalar) =
            (has_result.then_some(slots[0]), slots.len() == self.operands.len());
        is_scalar.then(|| {
            Action::access(move |state, active| {
                state.atomic(&site, (result, operands), &update, active)
            })
        })
    }
}
