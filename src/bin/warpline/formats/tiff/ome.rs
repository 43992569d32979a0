//! The XML of an OME-TIFF. It is edited where it lies, so that all else stays as it was.

use std::ops::Range;

use roxmltree::{Document, Node};

use super::description::edited;
use crate::formats::contents::{Change, Series};
use crate::formats::layout::Layout;
use crate::formats::scalar::Scalar;

type Edits = Vec<(Range<usize>, String)>;

fn parse(xml: &[u8]) -> Option<Document<'_>> {
    Document::parse(str::from_utf8(xml).ok()?).ok()
}

fn all<'a, 'x>(node: Node<'a, 'x>, name: &'static str) -> impl Iterator<Item = Node<'a, 'x>> {
    node.descendants().filter(move |node| node.has_tag_name(name))
}

fn number(node: Node<'_, '_>, name: &str) -> Option<usize> {
    node.attribute(name)?.parse().ok()
}

fn type_name(scalar: Scalar) -> String {
    match (scalar, scalar.kind()) {
        (Scalar::F64, _) => "double".into(),
        (_, 'f') => "float".into(),
        (_, kind) => format!("{}int{}", if kind == 'u' { "u" } else { "" }, 8 * scalar.size()),
    }
}

/// The axes of the first image's pages, from the slowest, unless the pages are in another order.
pub fn page_axes(xml: &[u8], samples: usize) -> Option<Vec<usize>> {
    let document = parse(xml)?;
    let pixels = all(document.root(), "Pixels").next()?;
    let letters = || pixels.attribute("DimensionOrder").unwrap_or_default().chars().skip(2);
    let length = |letter| {
        Some(number(pixels, &format!("Size{letter}"))? / if letter == 'C' { samples } else { 1 })
    };
    let lengths: Vec<_> = letters().map(length).collect::<Option<_>>()?;
    let is_in_order = all(pixels, "TiffData").all(|run| {
        let first = |letter| number(run, &format!("First{letter}")).unwrap_or(0);
        let digits = Vec::from_iter(letters().map(first).zip(&lengths));
        let page = digits.iter().rfold(0_usize, |page, &(index, &length)| {
            page.saturating_mul(length).saturating_add(index)
        });
        number(run, "IFD").unwrap_or(0) == page
    });
    is_in_order.then(|| lengths.into_iter().rev().collect())
}

/// The XML for a result. `series` are the input's and the result's.
pub fn updated(xml: &[u8], change: Change, [olds, news]: [&[Series]; 2]) -> Option<Vec<u8>> {
    let (document, mut edits) = (parse(xml)?, Edits::new());
    for pixels in all(document.root(), "Pixels") {
        let size = [number(pixels, "SizeX"), number(pixels, "SizeY")];
        let pairs = olds.iter().zip(news).map(|(old, new)| [old.layout, new.layout]);
        let fitting = pairs.filter(|[old, _]| size == [Some(old.width), Some(old.height)]);
        let has_type = |old: Layout| pixels.attribute("Type") == Some(&type_name(old.depth));
        if let Some(layouts) = fitting.min_by_key(|&[old, _]| !has_type(old)) {
            update_pixels(pixels, change, layouts, &mut edits);
        }
    }
    // These name the input as the file that holds the pages. Without them, it is the file itself.
    let own = document.root_element().attribute("UUID").or_else(|| {
        let mut texts = all(document.root(), "UUID").map(|it| it.text());
        texts.next()?.filter(|&first| texts.all(|it| it == Some(first)))
    });
    let links = all(document.root(), "UUID").filter(|it| own.is_some() && it.text() == own);
    edits.extend(links.map(|link| (link.range(), String::new())));
    edited(xml, edits)
}

fn update_pixels(pixels: Node<'_, '_>, change: Change, layouts: [Layout; 2], edits: &mut Edits) {
    let [old, new] = layouts;
    let mut set = |node: Node<'_, '_>, name: &str, value: Option<String>| {
        edits.extend(node.attribute_node(name).map(|attribute| match value {
            Some(value) => (attribute.range_value(), value),
            None => (attribute.range(), String::new()),
        }));
    };
    set(pixels, "SizeX", Some(new.width.to_string()));
    set(pixels, "SizeY", Some(new.height.to_string()));
    set(pixels, "Type", Some(type_name(new.depth)));
    set(pixels, "BigEndian", Some(cfg!(target_endian = "big").to_string()));
    if old.depth != new.depth || change.gives_differences {
        set(pixels, "SignificantBits", None);
    }
    if old.channels != new.channels {
        let channels = number(pixels, "SizeC").unwrap_or(0) / old.channels * new.channels;
        set(pixels, "SizeC", Some(channels.to_string()));
        for channel in all(pixels, "Channel") {
            set(channel, "SamplesPerPixel", Some(new.channels.to_string()));
        }
    }

    let side =
        |axis| ["", "Unit"].map(|end| pixels.attribute(&*format!("PhysicalSize{axis}{end}")));
    let is_square = side('X') == side('Y');
    for (from, to) in [('X', 'Y'), ('Y', 'X')].into_iter().filter(|_| !is_square) {
        for end in ["", "Unit"] {
            let attribute = pixels.attribute_node(&*format!("PhysicalSize{from}{end}"));
            edits.extend(attribute.and_then(|attribute| match change.new_width() {
                Some(0) => None,
                Some(_) => Some((attribute.range_qname(), format!("PhysicalSize{to}{end}"))),
                None => Some((attribute.range(), String::new())),
            }));
        }
    }
}
