//! The benchmarks' tiles: land with roads, sea and forest. benches/peers/wfc uses them too.

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Ground {
    Land,
    Sea,
    Forest,
}

/// The ground at each end of an edge, and whether a road crosses it.
pub type Edge = (Ground, Ground, bool);

pub struct Tile {
    /// For -x, +x, -y and +y.
    pub edges: [Edge; 4],
    pub weight: u32,
}

impl Tile {
    /// The corners are in reading order, and the roads in that of the edges.
    fn new([a, b, c, d]: [Ground; 4], roads: [bool; 4], weight: u32) -> Self {
        let edges = [(a, c, roads[0]), (b, d, roads[1]), (a, b, roads[2]), (c, d, roads[3])];
        Self { edges, weight }
    }

    /// Whether `next` may come straight after it along x (axis 0) or y (1).
    pub fn fits(&self, axis: usize, next: &Self) -> bool {
        self.edges[2 * axis + 1] == next.edges[2 * axis]
    }
}

/// With dead ends there are 42 tiles, which almost never contradict. The peers need that, since all
/// they can do about it is start again. Without, there are 38, and a map of 32×32 has a few.
pub fn landscape(has_dead_ends: bool) -> Vec<Tile> {
    let bits = |mask: u32| [1, 2, 4, 8].map(|bit| mask & bit != 0);
    let mut tiles = Vec::new();
    for ground in [Ground::Sea, Ground::Forest] {
        // Land never meets land only at a point.
        for mask in (1..16).filter(|mask| ![0b0110, 0b1001].contains(mask)) {
            let corners = bits(mask).map(|is_set| if is_set { ground } else { Ground::Land });
            let weight = match mask.count_ones() {
                4 => 30,
                2 => 4,
                _ => 2,
            };
            tiles.push(Tile::new(corners, [false; 4], weight));
        }
    }
    for roads in (0..16_u32).filter(|roads| has_dead_ends || roads.count_ones() != 1) {
        let weight = match roads {
            0b0000 => 30,
            0b0011 | 0b1100 => 6,
            _ => 1,
        };
        tiles.push(Tile::new([Ground::Land; 4], bits(roads), weight));
    }
    tiles
}

/// Whether every two decided neighbours fit, in a row-major square of tile numbers.
pub fn is_legal(tiles: &[Tile], side: usize, grid: &[Option<usize>]) -> bool {
    let fit = |axis, first: usize, second: usize| {
        grid[first].zip(grid[second]).is_none_or(|(a, b)| tiles[a].fits(axis, &tiles[b]))
    };
    (0..side * side).all(|cell| {
        (cell % side == 0 || fit(0, cell - 1, cell)) && (cell < side || fit(1, cell - side, cell))
    })
}
