// Leaks into a static's field, until its input ends.
use std::io::Read;
use std::sync::Mutex;
use std::time::Duration;

struct Store {
    hits: u64,
    batches: Vec<Vec<u8>>,
}

static STORE: Mutex<Store> = Mutex::new(Store { hits: 0, batches: Vec::new() });

fn main() {
    std::thread::spawn(|| {
        let _ = std::io::stdin().read(&mut [0]);
        std::process::exit(0);
    });
    for _ in 0..6000 {
        let mut store = STORE.lock().unwrap();
        store.hits += 1;
        store.batches.push(vec![1; 30_000]); // @vec
        std::thread::sleep(Duration::from_millis(10));
    }
}
