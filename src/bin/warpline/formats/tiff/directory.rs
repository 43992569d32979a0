//! A page's tags, and how they follow its samples through an operation.

use anyhow::Result;
use tiff::tags::{PhotometricInterpretation, Tag};

use super::description::Description;
use super::fields::{Fields, RESOLUTION};
use super::geo;
use crate::formats::contents::{Change, Series};
use crate::formats::metadata::Density;
use crate::notes::Note;

#[derive(Clone)]
pub struct Directory {
    pub(super) fields: Fields,
    /// Which of the file's series its pages belong to.
    pub(super) series: usize,
    pub(super) pages: usize,
    /// Whether its description counts its pages, so that they need no directories of their own.
    pub(super) is_one_for_all: bool,
    /// Whether the file is a map or comes from a microscope.
    pub(super) is_measured: bool,
    /// The height, width and channels that its description speaks of.
    pub(super) stored_sides: [usize; 3],
}

impl Directory {
    pub(super) fn measures(fields: &Fields) -> bool {
        let description = Description::of(fields);
        fields.is_map() || matches!(description, Description::ImageJ(_) | Description::Ome(_))
    }

    pub fn has_tags(&self) -> bool {
        !self.fields.0.is_empty()
    }

    pub fn is_map(&self) -> bool {
        self.fields.is_map()
    }

    pub(super) fn page_axes(&self, series: &Series) -> Option<Vec<usize>> {
        Description::of(&self.fields).page_axes(self.stored_sides, series.is_planar)
    }

    pub(super) fn density(&self) -> Option<Density> {
        let [x, y] = RESOLUTION.map(|tag| self.fields.numbers(tag).first().copied());
        let unit = match self.fields.numbers(Tag::ResolutionUnit)[..] {
            [] | [2.0] => Some(Density::INCH),
            [3.0] => Some(Density::CENTIMETRE),
            _ => None,
        };
        Density::new([x?, y?], unit)
    }

    pub(super) fn profile(&self) -> Option<Vec<u8>> {
        self.fields.get(Tag::IccProfile).map(|(_, profile)| profile.into())
    }

    /// Makes the tags true of a result. `series` are the input's and the result's.
    pub fn update(
        &mut self,
        change: Change,
        series: [&[Series]; 2],
        note: &Note<'_>,
    ) -> Result<()> {
        let [old, new] = series.map(|all| all[self.series]);
        let description = Description::of(&self.fields);
        let description = description.updated(self.stored_sides, change, series, self.series);
        let fields = &mut self.fields;
        if let Some(text) = description {
            fields.set_text(Tag::ImageDescription, text);
        }
        geo::update(fields, change, [old.layout, new.layout], note)?;
        // Another type may hold a value that the input's rounded, or could not hold at all.
        let is_retyped = old.layout.depth != new.layout.depth;
        if is_retyped || old.no_data.map(f64::to_bits) != new.no_data.map(f64::to_bits) {
            fields.set_no_data(new.no_data);
        }

        match change.new_width() {
            Some(0) => {}
            Some(_) => fields.swap_resolutions(),
            None if fields.numbers(RESOLUTION[0]) == fields.numbers(RESOLUTION[1]) => {}
            None => RESOLUTION.into_iter().for_each(|tag| fields.remove(tag)),
        }

        let palette = f64::from(PhotometricInterpretation::RGBPalette.to_u16());
        let has_palette = || fields.numbers(Tag::PhotometricInterpretation) == [palette];
        if change.gives_differences || (old.layout.depth != new.layout.depth && has_palette()) {
            let meanings = [Tag::PhotometricInterpretation, Tag::ExtraSamples, Tag::ColorMap];
            meanings.into_iter().chain([Tag::IccProfile]).for_each(|tag| fields.remove(tag));
        }
        Ok(())
    }
}
