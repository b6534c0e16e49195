//! Labels and animations, which the quick look at flow has without any Python library.

use crate::{Error, Result, Size, parallel::pool};
use embedded_graphics::{
    mono_font::{MonoTextStyle, iso_8859_1::FONT_9X18},
    pixelcolor::BinaryColor,
    prelude::{DrawTarget, Drawable, OriginDimensions, Pixel, Point},
    text::{Baseline, Text},
};
use std::convert::Infallible;

const FRAMES_A_SECOND: u16 = 10;
/// By this an animation is known as ours, and so may be replaced.
const MAKER: &str = "flowscore";

/// RGB pixels, row by row.
pub struct Canvas<'a>(pub &'a mut [[u8; 3]], pub Size);

impl Canvas<'_> {
    /// Writes as much of `text` as fits, in white. What is not in Latin-1 becomes a question mark.
    pub fn label(&mut self, text: &str) {
        let style = MonoTextStyle::new(&FONT_9X18, BinaryColor::On);
        let Ok(_) = Text::with_baseline(text, Point::new(4, 1), style, Baseline::Top).draw(self);
    }
}

impl OriginDimensions for Canvas<'_> {
    fn size(&self) -> embedded_graphics::geometry::Size {
        (self.1.width as u32, self.1.height as u32).into()
    }
}

impl DrawTarget for Canvas<'_> {
    type Color = BinaryColor;
    type Error = Infallible;

    fn draw_iter<I: IntoIterator<Item = Pixel<BinaryColor>>>(&mut self, pixels: I) -> Result<(), Infallible> {
        for Pixel(Point { x, y }, _) in pixels {
            if (x as usize) < self.1.width && (y as usize) < self.1.height {
                self.0[y as usize * self.1.width + x as usize] = [255; 3];
            }
        }
        Ok(())
    }
}

/// An animated PNG of frames of RGB pixels.
pub fn apng(pixels: &[u8], size: Size) -> Result<Vec<u8>> {
    let (mut bytes, frames) = (Vec::new(), pixels.chunks_exact(3 * size.pixels()));
    let mut encoder = png::Encoder::new(&mut bytes, size.width as u32, size.height as u32);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(png::Compression::Fast);
    let write = || {
        encoder.add_text_chunk("Software".into(), MAKER.into())?;
        encoder.set_animated(frames.len() as u32, 0)?;
        encoder.set_frame_delay(1, FRAMES_A_SECOND)?;
        let mut writer = encoder.write_header()?;
        frames.into_iter().try_for_each(|frame| writer.write_image_data(frame))?;
        writer.finish()
    };
    write().map_err(Error::format)?;
    Ok(bytes)
}

/// The same as a GIF, with 256 colours in each frame.
pub fn gif(pixels: &[u8], size: Size) -> Result<Vec<u8>> {
    let (Ok(width), Ok(height)) = (size.width.try_into(), size.height.try_into()) else {
        return Err(Error::format(format!("a GIF cannot be {size}")));
    };
    let frames = pool::map(pool::threads_for(pixels.len(), None), pixels.chunks_exact(3 * size.pixels()), |pixels| {
        let mut frame = gif::Frame::from_rgb_speed(width, height, pixels, 30);
        frame.delay = 100 / FRAMES_A_SECOND;
        frame.make_lzw_pre_encoded();
        frame
    });
    let write = || {
        let mut encoder = gif::Encoder::new(Vec::new(), width, height, &[])?;
        encoder.set_repeat(gif::Repeat::Infinite)?;
        encoder.write_raw_extension(gif::Extension::Comment.into(), &[format!("Software\0{MAKER}").as_bytes()])?;
        frames.iter().try_for_each(|frame| encoder.write_lzw_pre_encoded_frame(frame))?;
        encoder.into_inner()
    };
    write().map_err(Error::format)
}
