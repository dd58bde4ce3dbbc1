failures=0

expect() {
    total=$(sh total.sh "$1" "$2")
    if [ "$total" != "$3" ]; then
        echo "FAIL: $1 items at $2 cents should cost $3, not $total"
        failures=$((failures + 1))
    fi
}

expect 1 100 599
expect 9 100 1399
expect 10 100 1349
expect 11 103 1462
expect 1 4999 5498
expect 2 2500 5000
expect 12 450 5089
expect 20 1000 17000

echo "$failures failed"
[ "$failures" -eq 0 ]
