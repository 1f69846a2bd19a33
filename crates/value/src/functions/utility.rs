//! `spl.utility`: printing, waiting, and what a program can ask about its job.

use crate::native::Library;
use crate::{Context, Fault, Ref, console, natives, text};

pub const LIBRARY: Library = Library {
    namespace: "spl.utility",
    prelude: "",
    natives: natives! {
        /// Prints a value as a literal, so a string comes in quotes.
        "<any T> public void print(T value)"
        fn print(cx: &Context, value: Ref) -> Result<(), Fault> {
            console::write(cx, &text::to_bytes(value))
        }

        /// Prints a value as a literal, and ends the line.
        "<any T> public void println(T value)"
        fn println(cx: &Context, value: Ref) -> Result<(), Fault> {
            let mut line = text::to_bytes(value);
            line.push(b'\n');
            console::write(cx, &line)
        }

        /// Prints a string as it is.
        "<string T> public void printString(T text)"
        fn print_string(cx: &Context, text: &[u8]) -> Result<(), Fault> {
            console::write(cx, text)
        }

        /// Prints a string as it is, and ends the line.
        "<string T> public void printStringLn(T text)"
        fn print_string_line(cx: &Context, text: &[u8]) -> Result<(), Fault> {
            console::write(cx, &[text, b"\n"].concat())
        }

        /// Waits for some seconds, or until the job is stopped.
        "public stateful void block(float64 seconds)"
        fn block(cx: &Context, seconds: f64) -> Result<(), Fault> {
            cx.host.sleep(cx, seconds)
        }

        /// Whether the job is being stopped.
        "public stateful boolean isShutdown()"
        fn is_shutdown(cx: &Context) -> bool {
            cx.host.is_shutting_down()
        }

        /// Ends the job cleanly.
        "public stateful void shutdownPE()"
        fn shutdown(cx: &Context) {
            cx.host.shut_down();
        }

        /// Which copy of a parallel region this is, counted over all levels; -1 outside any.
        "public int32 getChannel()"
        fn get_channel(cx: &Context) -> i32 {
            let lanes = cx.host.lanes();
            if lanes.is_empty() { -1 } else { lanes.iter().fold(0, |outer, (lane, width)| outer * width + lane) as i32 }
        }

        /// How many copies of this parallel region there are, over all levels; 0 outside any.
        "public int32 getMaxChannels()"
        fn get_max_channels(cx: &Context) -> i32 {
            cx.host.lanes().iter().map(|(_, width)| *width as i32).reduce(|outer, width| outer * width).unwrap_or(0)
        }

        /// Which copy of the nearest parallel region this is; -1 outside any.
        "public int32 getLocalChannel()"
        fn get_local_channel(cx: &Context) -> i32 {
            cx.host.lanes().last().map_or(-1, |(lane, _)| *lane as i32)
        }

        /// The width of the nearest parallel region; 0 outside any.
        "public int32 getLocalMaxChannels()"
        fn get_local_max_channels(cx: &Context) -> i32 {
            cx.host.lanes().last().map_or(0, |(_, width)| *width as i32)
        }
    },
};
