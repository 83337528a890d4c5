# Fits a line by automatic differentiation of scalars, with a small object for each operation.
# usage: julia gradients.jl STEPS

mutable struct Node
    value::Float64
    gradient::Float64
    inputs::Vector{Tuple{Node,Float64}}
end
Node(value) = Node(value, 0.0, Tuple{Node,Float64}[])
Base.:+(a::Node, b::Node) = Node(a.value + b.value, 0.0, [(a, 1.0), (b, 1.0)])
Base.:*(a::Node, b::Node) = Node(a.value * b.value, 0.0, [(a, b.value), (b, a.value)])

function backward!(node, gradient)
    node.gradient += gradient
    for (input, slope) in node.inputs
        backward!(input, gradient * slope)
    end
end

function fit(steps)
    weight = Node(0.0)
    for _ in 1:steps
        weight.gradient = 0.0
        for x in range(0, 1, 5000)
            error = weight * Node(x) + Node(-3x)
            backward!(error * error, 1.0)
        end
        weight.value -= 1e-5 * weight.gradient
    end
    return weight.value
end

println(fit(parse(Int, ARGS[1])))
