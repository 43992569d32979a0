//! What is printed about a finished input.

use serde_json::{Value, json};

use super::output::difference_of;
use super::range::{self, Range, Ranges};
use crate::commands::pages::planes;
use crate::console::one_line;
use crate::formats::{Contents, Layout, Scalar};

pub struct Report {
    pub contents: Contents,
    /// How many parts went through the devices.
    pub bands: usize,
    /// For each page, and for each of its bands.
    pub ranges: Vec<Ranges>,
}

impl Report {
    /// The ranges of the whole file, and a type that holds them.
    fn overall(&self) -> (Ranges, Scalar) {
        let scalars = self.contents.series.iter().map(|it| difference_of(it.layout.depth));
        let scalar = scalars.reduce(|all, next| if all == next { all } else { Scalar::F64 });
        let ranges = self.ranges.iter().copied().fold([Range::EMPTY; 2], range::union);
        (ranges, scalar.unwrap_or_default())
    }

    pub fn json(&self, input: Option<&str>, device: &str) -> String {
        let Layout { width, height, .. } = self.contents.series[0].layout;
        let ([dx, dy], scalar) = self.overall();
        let mut report = json!({
            "input": input,
            "device": device,
            "width": width,
            "height": height,
            "bands": self.bands,
            "dx": dx.json(scalar),
            "dy": dy.json(scalar),
        });
        if self.contents.has_planes() {
            let each = planes(&self.contents).zip(&self.ranges).map(|(plane, [dx, dy])| {
                let scalar = difference_of(plane.layout.depth);
                plane.json([("dx", dx.json(scalar)), ("dy", dy.json(scalar))])
            });
            report["pages"] = self.contents.pages().into();
            report["planes"] = Value::from_iter(each);
        }
        report.to_string()
    }

    pub fn text(&self, name: &str, device: &str) -> String {
        let show = |[dx, dy]: Ranges, it| format!("Dx {}, Dy {}", dx.text(it), dy.text(it));
        let Layout { width, height, .. } = self.contents.series[0].layout;
        let (size, (ranges, scalar)) = (format!("{width}x{height}"), self.overall());
        let (size, ranges) = (self.contents.counted(&size), show(ranges, scalar));
        let parts =
            if self.bands > 1 { format!(" in {} bands", self.bands) } else { String::new() };
        let mut text = one_line(format_args!("{name}: {size} on {device}{parts}, {ranges}"));
        if self.contents.has_planes() {
            text.extend(planes(&self.contents).zip(&self.ranges).map(|(plane, &ranges)| {
                format!("\n  {plane}: {}", show(ranges, difference_of(plane.layout.depth)))
            }));
        }
        text
    }
}
