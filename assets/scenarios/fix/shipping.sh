if [ "$1" -ge 5000 ]; then
    echo 0
else
    echo 499
fi
