// Panics in a thread, and then in main.

struct Guard(&'static str);

impl Drop for Guard {
    fn drop(&mut self) {
        println!("dropped {}", self.0);
    }
}

fn main() {
    // The default message may name the thread's ID.
    std::panic::set_hook(Box::new(|info| eprintln!("{}", info)));
    let _guard = Guard("in main");
    let thread = std::thread::spawn(|| {
        let _guard = Guard("in a thread");
        panic!("first");
    });
    println!("the thread panicked: {}", thread.join().is_err());
    println!("{}", vec![0][std::env::args().count()]);
}
