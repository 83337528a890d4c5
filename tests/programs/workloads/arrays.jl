# Temporary arrays that are too large for Julia's pools, and so come from malloc.
# usage: julia arrays.jl STEPS

relax(values) = (values .+ circshift(values, 1)) ./ 2

function simulate(steps)
    values = collect(1.0:1024.0)
    for _ in 1:steps
        values = relax(values)
    end
    return sum(values)
end

println(simulate(parse(Int, ARGS[1])))
