goods=$(sh "$(dirname "$0")/lib/goods.sh" "$1" "$2")
shipping=$(sh "$(dirname "$0")/lib/shipping.sh" "$goods")
echo $((goods + shipping))
