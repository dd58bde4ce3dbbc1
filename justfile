# What CI runs.
check: format-check lint test

format-check:
    cargo fmt --check

lint:
    cargo clippy --locked --all-targets -- -D warnings

test:
    cargo test --locked

# Whether cost grows with the session or the repository. PART is session, context, scripts, streams, repository, undo or logs.
bench part="":
    cargo bench --locked --bench speed -- {{part}}

# Kill a running agent at this many random points, and resume it each time.
kills count="1000":
    TILLER_TEST_KILLS={{count}} cargo test --locked --test tiller a_kill_at_any_point

# Play this many random whole sessions, and check the promises after each act.
sessions count="2000" first="0":
    #!/usr/bin/env bash
    set -euo pipefail
    # In batches, since a test process keeps its servers' threads and gets slow to fork.
    end=$(({{first}} + {{count}}))
    for seed in $(seq {{first}} 50 $((end - 1))); do
        TILLER_TEST_SESSIONS=$((end - seed < 50 ? end - seed : 50)) TILLER_TEST_FIRST_SEED=$seed \
            cargo test --locked --test tiller random_sessions -- --nocapture
    done

# Undo and redo this many random sessions, with file operations made to fail.
undo-cases count="5000" first="0":
    TILLER_TEST_UNDO_CASES={{count}} TILLER_TEST_FIRST_SEED={{first}} cargo test --locked --lib undo::tests::model

# Fuzz each of tiller's own parsers, or those that match FILTER, for this many seconds.
fuzz seconds="120" filter="":
    BOLERO_RANDOM_TEST_TIME_MS={{seconds}}000 cargo test --locked --test tiller fuzz::{{filter}} -- --show-output

# Rebuild the model catalog from this version of its source. Needs Python and npm.
catalog version:
    python3 assets/catalog/refresh.py {{version}}

# Play the demo in a pseudo-terminal, and draw its screens to docs/*.svg.
picture:
    cargo test --locked --test tiller draw_the_picture -- --ignored

# tiller beside other agents, each given as NAME=BINARY, where NAME is dirge or pi. Needs tmux.
peers *agents:
    cargo build --locked --release
    python3 tests/bench/peers.py tiller=target/release/tiller {{agents}}

# An archive in target/dist, with the binary, shell completions and a man page.
dist:
    #!/usr/bin/env bash
    set -euo pipefail
    cargo build --locked --release
    tiller=target/release/tiller
    name=$($tiller --version | tr ' ' -)-$(rustc --print host-tuple)
    folder=target/dist/$name
    rm -rf "$folder" && mkdir -p "$folder/completions"
    cp -r $tiller README.md LICENSE-* docs "$folder"
    cp assets/catalog/NOTICE "$folder"
    $tiller completions bash > "$folder/completions/tiller.bash"
    $tiller completions fish > "$folder/completions/tiller.fish"
    $tiller completions zsh > "$folder/completions/_tiller"
    $tiller man > "$folder/tiller.1"
    tar -C target/dist -czf "$folder.tar.gz" "$name"
    echo "$folder.tar.gz"
