quantity=$1
cents=$(($1 * $2))
if [ "$quantity" -ge 10 ]; then
    cents=$((cents * 85 / 100))
fi
echo "$cents"
