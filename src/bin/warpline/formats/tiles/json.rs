//! Tiles with a label on each edge.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use warpline::wfc::TileSet;

use super::pose::Pose;
use super::tile::{Tile, parse_weight};
use crate::formats::text::{Cursor, quoted};
use crate::notes::Note;

const KEYS: [&str; 4] = ["name", "weight", "edges", "image"];
const SIDES: [&str; 6] = ["-x", "+x", "-y", "+y", "-z", "+z"];

pub fn parse(
    text: &str,
    bytes: &[u8],
    folder: &Path,
    note: &Note<'_>,
) -> Result<(TileSet, Vec<Tile>)> {
    // Tile sets of the first release may be in Latin-1, where labels and file names need every byte.
    let bytes = Cursor::new(bytes).rest();
    let latin1 = str::from_utf8(bytes).is_err().then(|| encoding_rs::mem::decode_latin1(bytes));
    let root = latin1.and_then(|text| serde_json::from_str::<Value>(&text).ok());
    let root =
        root.map_or_else(|| serde_json::from_str(text), Ok).context("cannot read this JSON")?;
    let entries = root["tiles"].as_array().context(r#"expected {"tiles": [...]}"#)?;
    let (mut tiles, mut edges) = (Vec::new(), Vec::<Vec<String>>::new());
    for (number, entry) in entries.iter().enumerate() {
        let title = match word(&entry["name"]) {
            Some(name) => format!("tile {number} ({})", quoted(&name)),
            None => format!("tile {number}"),
        };
        let sides = edges.first().map(Vec::len);
        edges.push(parse_edges(&entry["edges"], sides).with_context(|| title.clone())?);
        tiles.push(parse_tile(entry, number as u16, &title, folder).context(title)?);
    }

    // A misspelt key would otherwise pass unseen.
    let keys = entries.iter().filter_map(Value::as_object).flat_map(|entry| entry.keys());
    for key in keys.filter(|key| !KEYS.contains(&key.as_str())).collect::<BTreeSet<_>>() {
        note.say(&format!("the key {} of a tile means nothing here", quoted(key)));
    }
    let set = TileSet::from_edges(&edges)?;
    note_unmatched_labels(&edges, &tiles, note);
    Ok((set, tiles))
}

/// A misspelt label would otherwise all but remove its tile unseen.
fn note_unmatched_labels(edges: &[Vec<String>], tiles: &[Tile], note: &Note<'_>) {
    let labels = || edges.iter().flat_map(|labels| labels.iter().enumerate());
    let (present, mut told) = (BTreeSet::from_iter(labels()), BTreeSet::new());
    for (labels, Tile { title, .. }) in edges.iter().zip(tiles) {
        for (side, label) in labels.iter().enumerate() {
            if !present.contains(&(side ^ 1, label)) && told.insert(label) {
                let (label, own, facing) = (quoted(label), SIDES[side], SIDES[side ^ 1]);
                note.say(&format!(
                    "{title} has the label {label} at {own}, which no tile has at {facing}, \
                     so it fits only at a map's edge"
                ));
            }
        }
    }
}

fn parse_tile(entry: &Value, number: u16, title: &str, folder: &Path) -> Result<Tile> {
    let weight = Some(&entry["weight"]).filter(|weight| !weight.is_null());
    let weight = weight.map(|weight| word(weight).unwrap_or_else(|| weight.to_string()));
    let picture = match &entry["image"] {
        Value::Null => None,
        // A set that was made on Windows must work elsewhere.
        Value::String(name) => Some((folder.join(name.replace('\\', "/")), Pose::default())),
        _ => bail!("its image is not a file's name"),
    };
    Ok(Tile { title: title.to_owned(), number, weight: parse_weight(weight.as_deref())?, picture })
}

/// `sides` is how many the tiles before this one have.
fn parse_edges(edges: &Value, sides: Option<usize>) -> Result<Vec<String>> {
    const WANTED: &str = "labels for -x, +x, -y and +y, and perhaps -z and +z";
    let edges = edges.as_array().with_context(|| format!("it needs edges, a list of {WANTED}"))?;
    let count = edges.len();
    ensure!(matches!(count, 4 | 6), "it has {count} edges; give {WANTED}");
    let sides = sides.unwrap_or(count);
    ensure!(count == sides, "it has {count} edges, but tile 0 has {sides}");
    let odd = |edge| format!("the label {} is not a string or a number", quoted(edge));
    edges.iter().map(|edge| word(edge).with_context(|| odd(edge.to_string()))).collect()
}

/// A plain value as text, in which `1`, `1.0` and `"1"` are the same.
fn word(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) if number.is_f64() => number.as_f64().map(|real| real.to_string()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}
