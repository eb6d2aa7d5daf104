//! The Functions host: reads an app's definition and invokes its custom handler.

mod app;
mod definition;
mod dispatch;
mod envelope;
mod front;
mod handler;
mod invocation;
mod payload;
mod process;
mod route;
mod timers;

pub use app::App;
pub use definition::Definition;
pub use front::{Front, serve};
pub use handler::{Handler, HttpHandler, TaskHandler};
pub use invocation::{Invocation, Verdict};
pub use process::HandlerProcess;
pub use timers::Timers;
