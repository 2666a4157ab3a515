//! Line, bar and scatter charts, with intervals.

mod axis;
mod draw;

pub use axis::Axis;

#[derive(Clone, Debug)]
pub struct Chart {
    title: String,
    caption: Option<String>,
    x: Axis,
    y: Axis,
    series: Vec<Series>,
    markers: Vec<(f64, String)>,
    wide: bool,
}

/// A data point. `x` is an index on a categorical axis, and a [`Day`] number on a date axis.
/// Points that are not finite are omitted.
///
/// [`Day`]: regulars_core::customer::Day
#[derive(Clone, Copy, Debug)]
pub struct Point {
    pub x: f64,
    pub y: f64,
    /// The bounds of `y`, drawn as a band around a line or as whiskers on a bar or dot.
    pub interval: Option<[f64; 2]>,
}

impl From<(f64, f64)> for Point {
    fn from((x, y): (f64, f64)) -> Point {
        Point { x, y, interval: None }
    }
}

impl From<(f64, f64, [f64; 2])> for Point {
    fn from((x, y, interval): (f64, f64, [f64; 2])) -> Point {
        Point { x, y, interval: Some(interval) }
    }
}

#[derive(Clone, Debug)]
struct Series {
    name: String,
    style: SeriesStyle,
    points: Vec<Point>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum SeriesStyle {
    Line,
    Guide,
    Bars,
    Dots,
}

impl Chart {
    pub fn new(title: impl Into<String>, x: Axis, y: Axis) -> Chart {
        let (series, markers) = (Vec::new(), Vec::new());
        Chart { title: title.into(), caption: None, x, y, series, markers, wide: false }
    }

    /// Sets the caption below the chart.
    pub fn with_caption(mut self, text: impl Into<String>) -> Chart {
        self.caption = Some(text.into());
        self
    }

    /// Uses the full page width.
    pub fn with_full_width(mut self) -> Chart {
        self.wide = true;
        self
    }

    /// Series with the same `name` share a colour. An empty `name` is omitted from the legend.
    pub fn with_line(
        self,
        name: &str,
        points: impl IntoIterator<Item = impl Into<Point>>,
    ) -> Chart {
        self.with_series(name, SeriesStyle::Line, points)
    }

    /// Adds a grey dashed reference line, such as a diagonal.
    pub fn with_guide(
        self,
        name: &str,
        points: impl IntoIterator<Item = impl Into<Point>>,
    ) -> Chart {
        self.with_series(name, SeriesStyle::Guide, points)
    }

    /// Multiple bar series are drawn side by side.
    pub fn with_bars(
        self,
        name: &str,
        points: impl IntoIterator<Item = impl Into<Point>>,
    ) -> Chart {
        self.with_series(name, SeriesStyle::Bars, points)
    }

    pub fn with_dots(
        self,
        name: &str,
        points: impl IntoIterator<Item = impl Into<Point>>,
    ) -> Chart {
        self.with_series(name, SeriesStyle::Dots, points)
    }

    /// Adds a labelled vertical line, such as a launch date.
    pub fn with_marker(mut self, x: f64, label: impl Into<String>) -> Chart {
        self.markers.push((x, label.into()));
        self
    }

    fn with_series(
        mut self,
        name: &str,
        style: SeriesStyle,
        points: impl IntoIterator<Item = impl Into<Point>>,
    ) -> Chart {
        let keep_finite = |point: Point| {
            let interval =
                point.interval.filter(|bounds| bounds.iter().all(|bound| bound.is_finite()));
            (point.x.is_finite() && point.y.is_finite()).then_some(Point { interval, ..point })
        };
        let points = points.into_iter().map(Into::into).filter_map(keep_finite).collect();
        self.series.push(Series { name: name.into(), style, points });
        self
    }
}
