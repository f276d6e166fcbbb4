setTitle("Label");
window.onhashchange = () => label(call).catch((error) => $("main").replaceChildren(alertOf(`Stopped here: ${error.message}.`)));
window.onhashchange();
